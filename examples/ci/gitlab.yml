# Copy to .gitlab-ci.yml. It expects recipes/, a convert.lock made by `convert lock recipes`,
# a requirements.txt that pins model-convert[s3], and CACHE_BUCKET and the AWS keys as masked variables.
stages: [convert, report, release]

variables:
  CONVERT_CACHE: s3://$CACHE_BUCKET/convert

default:
  image: python:3.11
  before_script:
    - python3 -m venv .venv && . .venv/bin/activate && pip install -r requirements.txt

.part:
  stage: convert
  artifacts:
    when: always
    paths: [parts]

cpu:
  extends: .part
  parallel: 2
  script:
    - convert run recipes --locked --target openvino --shard "$CI_NODE_INDEX/$CI_NODE_TOTAL" --out "parts/cpu-$CI_NODE_INDEX"

# An engine is built on the kind of GPU that will run it: a shell runner with Docker and NVIDIA's container toolkit.
gpu:
  extends: .part
  tags: [gpu]
  script:
    - convert run recipes --locked --target tensorrt-10 --out parts/gpu

report:
  stage: report
  when: always
  script:
    - convert merge parts/* --out out
  artifacts:
    when: always
    paths: [out]
    reports:
      junit: out/junit.xml

release:
  stage: release
  dependencies: [report]
  rules:
    - if: $CI_COMMIT_TAG
  variables:
    ORAS_USER: $CI_REGISTRY_USER
    ORAS_PASS: $CI_REGISTRY_PASSWORD
  script:
    - convert publish out "oci://$CI_REGISTRY_IMAGE/models" --version "$CI_COMMIT_TAG"
