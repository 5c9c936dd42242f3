# PostgreSQL with sqldi and sqldi_perf, a worker that trains and keeps the history, and the web
# interface. See docs/docker.md.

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
    build: &python
      context: .
      dockerfile: docker/worker.Dockerfile
    environment: &login
      PGHOST: database
      PGDATABASE: *database
      PGUSER: *user
      PGPASSWORD: *password
    depends_on: &after_database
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

  ui:
    build: *python
    # The port is the same inside and out, so that the address in the log is right.
    command: [sqldi, ui, --no-browser, --host, 0.0.0.0, --port, "${SQLDI_UI_PORT:-8713}"]
    environment: *login
    ports:
      - 127.0.0.1:${SQLDI_UI_PORT:-8713}:${SQLDI_UI_PORT:-8713}
    depends_on: *after_database
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import http.client as h, sys; c = h.HTTPConnection("127.0.0.1", sys.argv[1]);
          c.request("GET", "/"); sys.exit(c.getresponse().status != 401)
        - ${SQLDI_UI_PORT:-8713}
      interval: 30s
      timeout: 10s
      start_period: 30s
    init: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 30s
    restart: unless-stopped

volumes:
  data:
