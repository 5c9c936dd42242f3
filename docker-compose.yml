# PostgreSQL with sqldi and sqldi_perf, and a worker that trains and keeps the history.
# See docs/docker.md.

name: sqldi

services:
  database:
    build:
      context: .
      dockerfile: docker/database.Dockerfile
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for the superuser}
      POSTGRES_DB: &database ${SQLDI_DATABASE:-analytics}
      SQLDI_USER: &user ${SQLDI_USER:-analyst}
      SQLDI_PASSWORD: &password ${SQLDI_PASSWORD:?choose a password for the role that owns the tables}
    ports:
      - 127.0.0.1:${SQLDI_PORT:-5432}:5432
    # The model cache (sqldi.cache_size, 1GB) and parallel queries both live in /dev/shm.
    shm_size: 2gb
    volumes:
      - data:/var/lib/postgresql
    healthcheck:
      test: [CMD, sh, /usr/local/bin/database-health.sh]
      interval: 10s
      timeout: 5s
      start_period: 60s
    stop_grace_period: 60s
    restart: unless-stopped

  worker:
    build:
      context: .
      dockerfile: docker/worker.Dockerfile
    environment:
      PGHOST: database
      PGDATABASE: *database
      PGUSER: *user
      PGPASSWORD: *password
    depends_on:
      database:
        condition: service_healthy
    healthcheck:
      test: [CMD, sqldi, worker, --check]
      interval: 30s
      timeout: 20s
      start_period: 30s
    init: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 30s
    restart: unless-stopped

volumes:
  data:
