version: "2"
linters:
  default: standard
  disable: [govet] # make lint runs go vet under each set of tags, and gofmt on every file
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
