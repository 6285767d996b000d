# Two images. `controller` is also the command line. `gateway` adds the LiteLLM proxy, and with it the
# proprietary litellm-enterprise: build that one for yourself, and do not publish it.

FROM python:3.11.15-slim AS wheel
COPY . /source
RUN pip wheel --no-deps --wheel-dir /wheels /source && cp /source/constraints.txt /wheels

FROM python:3.11.15-slim AS base
ENV PYTHONUNBUFFERED=1 PIP_NO_CACHE_DIR=1 LITECANARY_DATA_DIR=/var/lib/litecanary
RUN useradd --uid 10001 --create-home litecanary && install -d -o litecanary -m 700 /var/lib/litecanary
WORKDIR /home/litecanary

FROM base AS gateway
RUN --mount=from=wheel,source=/wheels,target=/wheels \
    pip install --constraint /wheels/constraints.txt "$(ls /wheels/*.whl)[gateway]"
USER 10001
EXPOSE 4000
CMD ["litellm", "--config", "/etc/litellm/config.yaml", "--host", "0.0.0.0", "--port", "4000"]

FROM base AS controller
RUN --mount=from=wheel,source=/wheels,target=/wheels \
    pip install --constraint /wheels/constraints.txt /wheels/*.whl
USER 10001
EXPOSE 9464
ENTRYPOINT ["litecanary"]
CMD ["controller", "--host", "0.0.0.0", "--port", "9464"]
