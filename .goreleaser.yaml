version: 2
project_name: tarry

builds:
  - main: ./cmd/tarry
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: ["-s -w -X github.com/tarry/tarry/internal/cli.releaseVersion={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]

archives:
  - files: [LICENSE, README.md, CHANGELOG.md, docs, examples]
    format_overrides:
      - goos: windows
        formats: [zip]

nfpms:
  - formats: [deb]
    description: Durable waits for a time, a webhook or N of M people
    maintainer: The Tarry authors
    license: MIT
    section: net
    recommends: [ca-certificates]
    scripts:
      postinstall: packaging/postinst
      preremove: packaging/prerm
    contents:
      - src: packaging/tarry.service
        dst: /usr/lib/systemd/system/tarry.service
      - src: packaging/tarry.env
        dst: /etc/default/tarry
        type: config|noreplace
        file_info: {mode: 0600}
      - src: LICENSE
        dst: /usr/share/doc/tarry/copyright

# The default, a bare commit hash, would make half of all upgrades downgrades to apt.
snapshot:
  version_template: "{{ .Version }}+{{ .CommitTimestamp }}.{{ .ShortCommit }}"

changelog:
  disable: true
