# Run `sh config/docker/passwords.sh` once, then `docker compose up --build`. See docs/deployment.md.
name: litecanary

x-confined: &confined
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local  # rotates

x-service: &service
  <<: *confined
  restart: unless-stopped

x-often: &often
  interval: 5s
  timeout: 5s
  retries: 6
  start_period: 60s

x-after-redis: &after-redis
  redis: {condition: service_healthy}

services:
  redis:
    <<: *service
    image: redis:8.2.9-alpine
    user: redis
    command: [sh, /etc/redis/start.sh, --dir, /data, --bind, 0.0.0.0, --port, "6379"]
    environment:
      REDIS_GATEWAY_PASSWORD: ${REDIS_GATEWAY_PASSWORD:?run sh config/docker/passwords.sh}
      REDIS_CONTROLLER_PASSWORD: ${REDIS_CONTROLLER_PASSWORD:?run sh config/docker/passwords.sh}
      REDIS_ADMIN_PASSWORD: ${REDIS_ADMIN_PASSWORD:?run sh config/docker/passwords.sh}
      REDISCLI_AUTH: ${REDIS_ADMIN_PASSWORD:-}
    volumes:
      - ./config/redis:/etc/redis:ro
      - redis:/data
    ports: ["127.0.0.1:6379:6379"]
    healthcheck:
      <<: *often
      test: [CMD, redis-cli, -e, -p, "6379", --user, admin, ping]

  gateway:
    <<: *service
    build: {context: ., target: gateway}
    command: [litellm, --config, /etc/litellm/config.yaml, --host, 0.0.0.0, --port, "4000"]
    environment:
      LITECANARY_REDIS_URL: redis://gateway:${REDIS_GATEWAY_PASSWORD:-}@redis:6379
      LITELLM_MASTER_KEY: ${LITELLM_MASTER_KEY:?run sh config/docker/passwords.sh}
      # Passed on from .env. Name here any other variable that your LiteLLM config reads.
      OPENAI_API_KEY:
      ANTHROPIC_API_KEY:
    volumes:
      - ${LITELLM_CONFIG:-./config/litellm.yaml}:/etc/litellm/config.yaml:ro
      - gateway:/var/lib/litecanary  # the saved routes, for a start while Redis is down
    ports: ["127.0.0.1:4000:4000"]
    depends_on: *after-redis
    stop_grace_period: 60s  # for answers in flight, and then their outcomes
    healthcheck:
      <<: *often
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:4000/health/liveliness')"]

  controller:
    <<: *service
    build: {context: ., target: controller}
    command: [controller, --host, 0.0.0.0, --port, "9464"]
    read_only: true
    environment:
      LITECANARY_REDIS_URL: redis://controller:${REDIS_CONTROLLER_PASSWORD:-}@redis:6379
      LITECANARY_WEBHOOKS:
      LITECANARY_SLACK_WEBHOOKS:
      LITECANARY_PRIVATE_METRICS:  # give Prometheus a token first; see docs/api.md
    ports: ["127.0.0.1:9464:9464"]  # the API, the status page and /metrics
    depends_on: *after-redis
    healthcheck:
      <<: *often
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9464/healthz')"]

  prometheus:
    <<: *service
    image: prom/prometheus:v3.5.0
    user: nobody
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --web.listen-address=0.0.0.0:9090
    volumes:
      - ./config/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    ports: ["127.0.0.1:9090:9090"]
    healthcheck:
      <<: *often
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]

  grafana:
    <<: *service
    image: grafana/grafana:12.4.0
    user: "472"
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_ADMIN_PASSWORD:?run sh config/docker/passwords.sh}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    volumes:
      - ./config/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./config/grafana/dashboards:/var/lib/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    ports: ["127.0.0.1:3000:3000"]
    depends_on: [prometheus]
    healthcheck:
      <<: *often
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]

  # docker compose run --rm cli status
  # docker compose run --rm -T cli token create NAME --role ROLE
  cli:
    <<: *confined
    profiles: [cli]
    build: {context: ., target: controller}
    command: [status]
    environment:
      LITECANARY_REDIS_URL: redis://admin:${REDIS_ADMIN_PASSWORD:-}@redis:6379
    volumes:
      - ./config:/home/litecanary/config:ro
    depends_on: *after-redis

  provider:
    <<: *service
    profiles: [demo]
    build: {context: ., target: gateway}
    command:
      [python, -m, litecanary_cli.demo.provider, --script, /etc/demo/provider.json, --host, 0.0.0.0, --port, "8000"]
    volumes:
      - ./config/demo:/etc/demo:ro
    healthcheck:
      <<: *often
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/calls')"]

  traffic:
    <<: *confined
    profiles: [demo]
    build: {context: ., target: gateway}
    command: [python, -m, litecanary_cli.demo.traffic, --seconds, "3600"]
    environment:
      # Only config/docker/demo.env sets this, so the demo's traffic cannot reach models that you pay for.
      LITECANARY_GATEWAY_URL: ${DEMO_GATEWAY_URL:-}
      LITECANARY_GATEWAY_KEY: ${LITELLM_MASTER_KEY:-}
    depends_on:
      gateway: {condition: service_healthy}
      provider: {condition: service_healthy}

volumes:
  redis:
  gateway:
  prometheus:
  grafana:
