# .gitlab-ci.yml. The merge request's test report shows the cases. Keys come from the project's CI/CD variables.
gate:
  image: python:3.12
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: "0"
  script:
    - pip install -r requirements.txt
    - python -m venv /opt/gate
    - /opt/gate/bin/pip install git+https://github.com/OWNER/gate@v0
    - export GATE_PR="$CI_MERGE_REQUEST_IID"
    - git fetch origin "+refs/heads/$CI_MERGE_REQUEST_TARGET_BRANCH_NAME:refs/remotes/origin/$CI_MERGE_REQUEST_TARGET_BRANCH_NAME"
    - /opt/gate/bin/gate run --base "origin/$CI_MERGE_REQUEST_TARGET_BRANCH_NAME" --out gate-results
  artifacts:
    when: always
    paths: [gate-results]
    reports:
      junit: gate-results/junit.xml
