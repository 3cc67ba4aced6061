# The hooks use the environment that scripts/test makes, so they run the versions in constraints.txt.
default_install_hook_types: [pre-commit, pre-push]
default_stages: [pre-commit]
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: .tools/venv/bin/ruff check --fix
        language: system
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: .tools/venv/bin/ruff format
        language: system
        types: [python]
      - id: mypy
        name: mypy
        entry: .tools/venv/bin/mypy
        language: system
        files: ^(src/|pyproject\.toml$)
        pass_filenames: false
      - id: lint-imports
        name: import-linter
        entry: .tools/venv/bin/lint-imports
        language: system
        files: ^(src/|pyproject\.toml$)
        pass_filenames: false
      - id: fast-tests
        name: scripts/test --fast
        entry: scripts/test --fast
        language: system
        stages: [pre-push]
        always_run: true
        pass_filenames: false
