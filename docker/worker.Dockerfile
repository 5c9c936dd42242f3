FROM python:3.13-slim-trixie

COPY pyproject.toml README.md LICENSE /src/
COPY training /src/training
COPY extension /src/extension
COPY sql /src/sql
COPY udfs /src/udfs
RUN pip install --no-cache-dir /src \
    && useradd --uid 10001 --create-home worker

USER 10001
WORKDIR /home/worker
CMD ["sqldi", "worker"]
