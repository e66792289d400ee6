rules:
  unpinned-uses:
    config:
      # GitHub's own actions, and this one in the examples, are named by their major version.
      policies:
        actions/*: ref-pin
        OWNER/*: ref-pin
  self-repository:
    ignore:
      - gate.yml  # it tests the action as checked out, and actionlint knows only ./
