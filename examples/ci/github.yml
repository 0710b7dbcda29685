# Copy to .github/workflows/. It expects recipes/, a convert.lock made by `convert lock recipes`,
# and a requirements.txt that pins model-convert[s3].
name: models

on:
  push:
    branches: [main]
    tags: ["v*"]

permissions:
  contents: read

env:
  CONVERT_CACHE: s3://${{ vars.CACHE_BUCKET }}/convert

jobs:
  convert:
    name: ${{ matrix.name }}
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
      id-token: write # for the AWS role
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: cpu-1, runner: ubuntu-24.04, flags: --target openvino --shard 1/2 }
          - { name: cpu-2, runner: ubuntu-24.04, flags: --target openvino --shard 2/2 }
          # An engine is built on the kind of GPU that will run it.
          - { name: gpu, runner: "${{ vars.GPU_RUNNER }}", flags: --target tensorrt-10 }
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install -r requirements.txt
      - uses: aws-actions/configure-aws-credentials@v4
        with:
          role-to-assume: ${{ vars.CACHE_ROLE }}
          aws-region: ${{ vars.AWS_REGION }}
      - run: convert run recipes --locked ${{ matrix.flags }}
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: part-${{ matrix.name }}
          path: out

  release:
    needs: convert
    if: ${{ !cancelled() }} # a run with failures still gets its report; `merge` then fails the job
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install -r requirements.txt
      - uses: actions/download-artifact@v4
        with:
          pattern: part-*
          path: parts
      - run: convert merge parts/* --out out
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: report
          path: out/report.html
      - if: github.ref_type == 'tag' && needs.convert.result == 'success'
        run: convert publish out "oci://$REGISTRY/${GITHUB_REPOSITORY,,}/models" --version "$GITHUB_REF_NAME"
        env:
          REGISTRY: ${{ vars.REGISTRY }}
          ORAS_USER: ${{ github.actor }}
          ORAS_PASS: ${{ secrets.GITHUB_TOKEN }}
