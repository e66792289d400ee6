# Releases the version in gate/core/version.py. Start it by hand, on the branch to release.
# The tags vX.Y.Z and vX go on a commit of their own, whose action.yml names the image. The branch keeps the Dockerfile.
name: release
on: workflow_dispatch
permissions: {}
concurrency:
  group: release
jobs:
  check:
    runs-on: ubuntu-latest
    permissions:
      contents: read
    outputs:
      image: ${{ steps.check.outputs.image }}
      version: ${{ steps.check.outputs.version }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - id: check
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          gh auth setup-git
          .github/release check >> "$GITHUB_OUTPUT"
  build:
    needs: check
    strategy:
      matrix:
        include:
          - {arch: amd64, runner: ubuntu-latest}
          - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - env:
          GH_TOKEN: ${{ github.token }}
          IMAGE: ${{ needs.check.outputs.image }}:${{ github.sha }}-${{ matrix.arch }}
        run: |
          docker build --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" --tag "$IMAGE" .
          docker run --rm "$IMAGE" --help
          docker login "${IMAGE%%/*}" --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          docker push "$IMAGE"
  tag:
    needs: [check, build]
    runs-on: ubuntu-latest
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - env:
          GH_TOKEN: ${{ github.token }}
          IMAGE: ${{ needs.check.outputs.image }}
          VERSION: ${{ needs.check.outputs.version }}
        run: |
          docker login "${IMAGE%%/*}" --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          docker buildx imagetools create --tag "$IMAGE:$VERSION" "$IMAGE:$GITHUB_SHA-amd64" "$IMAGE:$GITHUB_SHA-arm64"
          digest="$(docker buildx imagetools inspect "$IMAGE:$VERSION" --format '{{json .Manifest}}' | jq -r .digest)"
          docker logout "${IMAGE%%/*}"
          if ! docker buildx imagetools inspect "$IMAGE@$digest" > /dev/null; then
            echo "::error::Users' jobs pull the image with no login. Make the package public, and run this job again."
            exit 1
          fi
          gh auth setup-git
          .github/release tag "$digest"
