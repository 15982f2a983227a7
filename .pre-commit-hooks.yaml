# require_serial: the command starts its own workers, and a fix may edit a file that another imports.
- id: inplace-lint
  name: inplace-lint
  description: Find in-place autograd bugs in PyTorch code.
  entry: inplace-lint check --force-exclude
  language: python
  types_or: [python, jupyter]
  require_serial: true

- id: inplace-lint-fix
  name: inplace-lint (fix)
  description: Find in-place autograd bugs in PyTorch code, and apply the safe fixes.
  entry: inplace-lint check --force-exclude --fix
  language: python
  types_or: [python, jupyter]
  require_serial: true
