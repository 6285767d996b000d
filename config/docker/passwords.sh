#!/bin/sh
# Writes the .env that docker-compose.yml needs, with fresh passwords. It never overwrites one.
set -euC
umask 077

fresh() { od -An -N24 -tx1 /dev/urandom | tr -d ' \n'; }

cat > .env <<END
REDIS_GATEWAY_PASSWORD=$(fresh)
REDIS_CONTROLLER_PASSWORD=$(fresh)
REDIS_ADMIN_PASSWORD=$(fresh)
LITELLM_MASTER_KEY=sk-$(fresh)
GRAFANA_ADMIN_PASSWORD=$(fresh)
END
echo "wrote .env; add your providers' keys to it"
