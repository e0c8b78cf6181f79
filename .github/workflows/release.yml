name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  image:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    permissions:
      contents: write
    env:
      BASE_URL: https://downloads.raspberrypi.com/raspios_lite_arm64_latest
      IMAGE: earshot-${{ github.ref_name }}-arm64.img.xz
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - run: .ci/run
      - name: Check that the tag is the version
        run: test "$(.venv/bin/earshot --version)" = "earshot ${GITHUB_REF_NAME#v}"
      - name: Download Raspberry Pi OS Lite
        working-directory: ${{ runner.temp }}
        run: |
          curl -fsSL --retry 3 -o base.img.xz "$BASE_URL" -o base.sha256 "$BASE_URL.sha256"
          echo "$(cut -d' ' -f1 base.sha256)  base.img.xz" | sha256sum --check --strict
      - name: Build the image
        run: |
          sudo apt-get update
          sudo apt-get install --yes --no-install-recommends qemu-user-static mtools fdisk xz-utils
          mkdir dist
          sudo .venv/bin/earshot-image "$RUNNER_TEMP/base.img.xz" "dist/$IMAGE" \
            --url "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME/$IMAGE"
          cd dist && sha256sum "$IMAGE" >"$IMAGE.sha256"
      - name: Publish the image and its manifest
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --notes \
            "To flash a card, open the .rpi-imager-manifest file in Raspberry Pi Imager 2.
          Built on $(cut -d' ' -f3 "$RUNNER_TEMP/base.sha256"). See docs/install.md."
