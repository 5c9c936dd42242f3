FROM python:3.13-slim-trixie

# The dependencies come first, so that a change of the source does not install them again.
COPY pyproject.toml README.md LICENSE /src/
COPY docker/worker_requirements.py /src/docker/
RUN python /src/docker/worker_requirements.py > /src/requirements.txt \
    && pip install --no-cache-dir --requirement /src/requirements.txt

COPY training /src/training
COPY extension /src/extension
COPY sql /src/sql
COPY udfs /src/udfs
RUN pip install --no-cache-dir --no-deps /src \
    && useradd --uid 10001 --create-home worker

USER 10001
WORKDIR /home/worker
CMD ["sqldi", "worker"]
