FROM pgvector/pgvector:pg18-trixie AS base

FROM base AS build
RUN apt-get update \
    && apt-get install --yes --no-install-recommends build-essential "postgresql-server-dev-$PG_MAJOR"
COPY extension /src/extension
COPY sql /src/sql
COPY udfs /src/udfs
RUN make -C /src/extension --jobs="$(nproc)" install DESTDIR=/staged

FROM base
COPY --from=build /staged/usr/ /usr/
COPY --chmod=644 docker/init.sql /docker-entrypoint-initdb.d/sqldi.sql
COPY --chmod=755 docker/database-health.sh /usr/local/bin/
COPY --chmod=755 docker/database-entrypoint.sh docker/database-upgrade.sh /usr/local/bin/
ENTRYPOINT ["database-entrypoint.sh"]
CMD ["postgres"]
