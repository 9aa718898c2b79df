commands:
  agenda:
    arguments:
    - type: str
    options:
      --after:
        type: str
      --all-namespaces -A:
        default: false
        type: bool
      --file -f:
        repeatable: true
        type: list
      --for:
        default: 24h
        type: str
      --namespace -n:
        type: str
      --operator-namespace:
        default: scheduleset-system
        type: str
      --timezone:
        default: UTC
        type: str
  backfill:
    arguments:
    - required: true
      type: str
    - required: true
      type: str
    options:
      --from:
        required: true
        type: str
      --namespace -n:
        type: str
      --operator-namespace:
        default: scheduleset-system
        type: str
      --parallel:
        default: 1
        maximum: 32
        minimum: 1
        type: int
      --rerun:
        default: false
        type: bool
      --skip-session-check:
        default: false
        type: bool
      --timeout:
        default: 1m
        type: str
      --to:
        required: true
        type: str
      --yes -y:
        default: false
        type: bool
  catch-up:
    arguments:
    - required: true
      type: str
    - type: str
    options:
      --namespace -n:
        type: str
      --operator-namespace:
        default: scheduleset-system
        type: str
      --timeout:
        default: 1m
        type: str
      --yes -y:
        default: false
        type: bool
  check:
    arguments:
    - type: str
    options:
      --namespace -n:
        type: str
      --operator-namespace:
        default: scheduleset-system
        type: str
      --revision:
        default: default
        type: str
  deploy:
    options:
      --dry-run:
        default: false
        type: bool
      --file -f:
        required: true
        type: str
      --namespace -n:
        type: str
      --policy:
        type: str
      --switch-on:
        repeatable: true
        type: list
  diff:
    arguments:
    - type: str
    options:
      --exit-code:
        default: false
        type: bool
      --fail-on:
        repeatable: true
        type: list
      --file -f:
        repeatable: true
        type: list
      --markdown:
        default: false
        type: bool
      --namespace -n:
        type: str
      --operator-namespace:
        default: scheduleset-system
        type: str
      --policy:
        type: str
  history:
    arguments:
    - repeatable: true
      type: list
    options:
      --before:
        type: str
      --file -f:
        type: str
      --limit:
        maximum: 5000
        minimum: 1
        type: int
      --namespace -n:
        type: str
      --operator-namespace:
        default: scheduleset-system
        type: str
      --since:
        type: str
  init:
    arguments:
    - type: str
    options:
      --file -f:
        type: str
      --include-secrets:
        default: false
        type: bool
      --name:
        type: str
      --name-unnamed:
        default: false
        type: bool
      --namespace -n:
        type: str
      --revision:
        default: default
        type: str
  ls:
    arguments:
    - type: str
    options:
      --file -f:
        type: str
      --namespace -n:
        type: str
      --revision:
        type: str
  operator:
    options:
      --lease-name:
        type: str
      --listen:
        default: 127.0.0.1:8080
        type: str
      --max-in-flight:
        default: 16
        minimum: 1
        type: int
      --missed-after:
        default: 5m
        type: str
      --namespace:
        repeatable: true
        type: list
      --policy:
        type: str
  pause:
    arguments:
    - repeatable: true
      type: list
    options:
      --alias:
        repeatable: true
        type: list
      --all:
        default: false
        type: bool
      --catch-up:
        default: false
        type: bool
      --for:
        type: str
      --namespace -n:
        type: str
      --operator-namespace:
        default: scheduleset-system
        type: str
      --reason:
        type: str
      --timeout:
        default: 1m
        type: str
      --until:
        type: str
  pauses:
    options:
      --all-namespaces -A:
        default: false
        type: bool
      --ended:
        default: false
        type: bool
      --namespace -n:
        type: str
      --operator-namespace:
        default: scheduleset-system
        type: str
  preview:
    arguments:
    - type: str
    options:
      --after:
        type: str
      --against:
        type: str
      --count:
        default: 3
        maximum: 1000
        minimum: 1
        type: int
      --fail-on:
        repeatable: true
        type: list
      --file -f:
        repeatable: true
        type: list
      --markdown:
        default: false
        type: bool
      --namespace -n:
        type: str
      --operator-namespace:
        default: scheduleset-system
        type: str
      --policy:
        type: str
  prune:
    arguments:
    - repeatable: true
      type: list
    options:
      --backup-dir:
        default: .
        type: Path
      --expected-fingerprint:
        type: str
      --file -f:
        type: str
      --namespace -n:
        type: str
      --revision:
        type: str
      --yes:
        default: false
        type: bool
  pull:
    options:
      --file -f:
        required: true
        type: str
      --force:
        default: false
        type: bool
      --include-secrets:
        default: false
        type: bool
  reconcile:
    arguments:
    - required: true
      type: str
    options:
      --namespace -n:
        type: str
      --operator-namespace:
        default: scheduleset-system
        type: str
      --timeout:
        default: 1m
        type: str
  report:
    arguments:
    - type: str
    options:
      --all-namespaces -A:
        default: false
        type: bool
      --csv:
        default: false
        type: bool
      --file -f:
        repeatable: true
        type: list
      --max-requests:
        default: 20000
        minimum: 1
        type: int
      --namespace -n:
        type: str
      --operator-namespace:
        default: scheduleset-system
        type: str
      --since:
        default: 30d
        type: str
      --until:
        type: str
  resume:
    arguments:
    - repeatable: true
      type: list
    options:
      --alias:
        repeatable: true
        type: list
      --all:
        default: false
        type: bool
      --held:
        default: false
        type: bool
      --name:
        type: str
      --namespace -n:
        type: str
      --operator-namespace:
        default: scheduleset-system
        type: str
      --timeout:
        default: 1m
        type: str
  run-now:
    arguments:
    - repeatable: true
      type: list
    options:
      --file -f:
        type: str
      --force:
        default: false
        type: bool
      --namespace -n:
        type: str
      --operator-namespace:
        default: scheduleset-system
        type: str
      --reason:
        type: str
      --timeout:
        type: str
      --wait:
        default: false
        type: bool
  sandbox:
    options:
      --fault-rate:
        default: 0.0
        maximum: 1
        minimum: 0
        type: float
      --latency:
        default: 0s
        type: str
      --listen:
        default: 127.0.0.1:8700
        type: str
      --setup:
        type: Path
  schema:
    options:
      --kustomize:
        default: false
        type: bool
      --name-reference:
        default: false
        type: bool
  status:
    options:
      --all-namespaces -A:
        default: false
        type: bool
      --namespace -n:
        type: str
      --operator-namespace:
        default: scheduleset-system
        type: str
  ui:
    options:
      --auth:
        choices:
        - link
        - token
        default: link
        type: choice
      --host:
        repeatable: true
        type: list
      --listen:
        default: 127.0.0.1:8800
        type: str
      --namespace -n:
        repeatable: true
        type: list
      --operator-namespace:
        default: scheduleset-system
        type: str
  validate:
    arguments:
    - repeatable: true
      type: list
    options:
      --file -f:
        repeatable: true
        type: list
      --namespace -n:
        type: str
      --operator-namespace:
        default: scheduleset-system
        type: str
      --policy:
        type: str
  why:
    arguments:
    - repeatable: true
      type: list
    options:
      --file -f:
        type: str
      --namespace -n:
        type: str
      --operator-namespace:
        default: scheduleset-system
        type: str
help_flags:
- -h
- --help
options:
  --context:
    type: str
  --install-completion:
    type: bool
  --json:
    default: false
    type: bool
  --kubeconfig:
    type: str
  --kustomize-arg:
    repeatable: true
    type: list
  --org:
    envvar: BLOBHUB_ORG
    type: str
  --profile:
    envvar: BLOBHUB_PROFILE
    type: str
  --quiet -q:
    default: false
    type: bool
  --show-completion:
    type: bool
  --verbose -v:
    default: false
    type: bool
  --version:
    default: false
    type: bool
