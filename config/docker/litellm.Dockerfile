# Adds the plugin to the LiteLLM image that you run now. From the root of this repository:
#
#     docker build -f config/docker/litellm.Dockerfile --build-arg LITELLM_IMAGE=IMAGE:TAG -t litellm-canary .
ARG LITELLM_IMAGE

FROM python:3.11.15-slim AS wheels
COPY . /source
RUN pip wheel --no-deps --wheel-dir /wheels /source pip && cp /source/config/docker/attach.sh /wheels

FROM ${LITELLM_IMAGE}
RUN --mount=from=wheels,source=/wheels,target=/wheels sh /wheels/attach.sh /wheels
