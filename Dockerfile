ARG BASE=python:3.12-slim
FROM ${BASE}

RUN apt-get update \
    && apt-get install --yes --no-install-recommends git git-lfs \
    && rm -rf /var/lib/apt/lists/*

# uv, at the version that the lock file pins, is here only for this step. Bytecode is compiled now, and not in each job.
COPY . /tmp/gate/
RUN python -m pip install --no-cache-dir --no-deps --target /tmp/uv "$(grep '^uv==' /tmp/gate/requirements-dev.lock)" \
    && /tmp/uv/bin/uv pip install --system --no-cache --no-deps --compile-bytecode \
        --requirement /tmp/gate/requirements.lock /tmp/gate \
    && rm -rf /tmp/gate /tmp/uv

# No USER and no WORKDIR: the runner needs root, and starts us in the workspace. gate hands its files back.
# No shell: dash would drop inputs such as INPUT_MIN-SCORE, and keep signals from us.
# -I: no module in the workspace can stand in for one of ours.
ENTRYPOINT ["python", "-I", "-m", "gate", "action"]
