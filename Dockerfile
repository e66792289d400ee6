ARG BASE=python:3.12-slim
FROM ${BASE}

RUN apt-get update \
    && apt-get install --yes --no-install-recommends git git-lfs \
    && rm -rf /var/lib/apt/lists/*

COPY requirements.lock /tmp/gate/
RUN python -m pip install --no-cache-dir --no-deps --requirement /tmp/gate/requirements.lock

COPY . /tmp/gate/
RUN python -m pip install --no-cache-dir --no-deps /tmp/gate && rm -rf /tmp/gate

# No USER and no WORKDIR: the runner needs root, and starts us in the workspace. gate hands its files back.
# No shell: dash would drop inputs such as INPUT_MIN-SCORE, and keep signals from us.
# -I: no module in the workspace can stand in for one of ours.
ENTRYPOINT ["python", "-I", "-m", "gate", "action"]
