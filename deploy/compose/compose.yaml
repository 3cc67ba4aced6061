# The whole system on one machine. Run ./make-secrets first; docs/deploy.md has the rest.
name: fleetdx

x-fleetdx: &fleetdx
  image: fleetdx:0.1.0
  pull_policy: never # `serve` builds it
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 60s

x-settings: &settings
  FLEETDX_SECRETS_DIR: /run/secrets
  FLEETDX_KAFKA_URL: kafka://kafka:19092
  FLEETDX_KAFKA_PARTITIONS: "12"
  FLEETDX_KAFKA_REPLICATION: "1"

x-servers: &servers
  kafka: {condition: service_healthy}
  postgres: {condition: service_healthy}
  redis: {condition: service_healthy}

x-often: &often {interval: 10s, timeout: 10s, retries: 6, start_period: 60s}

services:
  serve:
    <<: *fleetdx
    build: {context: ../.., dockerfile: deploy/image/Dockerfile}
    pull_policy: build
    command: [serve, --port, "8300"]
    environment: *settings
    secrets: [fleetdx_database_url, fleetdx_redis_url, fleetdx_tokens]
    ports: ["127.0.0.1:8300:8300"]
    depends_on: *servers
    restart: unless-stopped
    healthcheck:
      <<: *often
      test: [CMD, python, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:8300/healthz')"]

  worker:
    <<: *fleetdx
    command: [worker, --metrics-port, "8301"]
    environment: *settings
    secrets: [fleetdx_database_url, fleetdx_redis_url]
    deploy: {replicas: 2}
    depends_on: *servers
    restart: unless-stopped
    healthcheck:
      <<: *often
      test: [CMD, python, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:8301/healthz')"]

  fleet:
    <<: *fleetdx
    profiles: [demo]
    command: [demo, --server, "http://serve:8300", --rate, "50"]
    environment: {FLEETDX_SECRETS_DIR: /run/secrets}
    secrets: [fleetdx_token]
    depends_on:
      serve: {condition: service_healthy}

  kafka:
    image: apache/kafka:4.1.0
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: CONTROLLER://:9093,INSIDE://:19092,HOST://:9092
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CONTROLLER:PLAINTEXT,INSIDE:PLAINTEXT,HOST:PLAINTEXT
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]
    ports: ["127.0.0.1:9092:9092"]
    restart: unless-stopped
    healthcheck:
      <<: *often
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:19092"]

  postgres:
    image: postgres:17-alpine
    environment:
      POSTGRES_USER: fleetdx
      POSTGRES_DB: fleetdx
      POSTGRES_PASSWORD_FILE: /run/secrets/postgres_password
    secrets: [postgres_password]
    volumes: ["postgres:/var/lib/postgresql/data"]
    shm_size: 256m
    restart: unless-stopped
    healthcheck:
      <<: *often
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, fleetdx]

  redis: # a cache, so it has no volume
    image: redis:7.4-alpine
    command: [redis-server, /run/secrets/redis.conf]
    secrets: [redis.conf]
    restart: unless-stopped
    healthcheck:
      <<: *often
      test: [CMD-SHELL, "redis-cli ping 2>&1 | grep -q NOAUTH"] # it answers, and wants its password

  prometheus:
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=400d
    secrets: [prometheus_token]
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../../dashboards/alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus
    ports: ["127.0.0.1:9090:9090"]
    restart: unless-stopped
    healthcheck:
      <<: *often
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:9090/-/ready"]

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /run/secrets/grafana_password
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/cost.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    secrets: [grafana_password]
    volumes:
      - ./grafana/datasource.yml:/etc/grafana/provisioning/datasources/fleetdx.yml:ro
      - ./grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/fleetdx.yml:ro
      - ../../dashboards/grafana:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    ports: ["127.0.0.1:3000:3000"]
    depends_on:
      prometheus: {condition: service_healthy}
    restart: unless-stopped
    healthcheck:
      <<: *often
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:3000/api/health"]

volumes:
  kafka:
  postgres:
  prometheus:
  grafana:

secrets:
  fleetdx_database_url: {file: secrets/database_url}
  fleetdx_redis_url: {file: secrets/redis_url}
  fleetdx_tokens: {file: secrets/tokens}
  fleetdx_token: {file: secrets/admin_token}
  postgres_password: {file: secrets/postgres_password}
  redis.conf: {file: secrets/redis.conf}
  prometheus_token: {file: secrets/prometheus_token}
  grafana_password: {file: secrets/grafana_password}
