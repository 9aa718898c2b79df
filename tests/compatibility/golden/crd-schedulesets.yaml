apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/compare-options: IgnoreExtraneous
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: schedulesets.scheduleset.dev
spec:
  group: scheduleset.dev
  names:
    kind: ScheduleSet
    plural: schedulesets
    shortNames:
    - sset
    singular: scheduleset
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.blob
      name: Blob
      priority: 0
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      priority: 0
      type: string
    - jsonPath: .status.inSync
      name: In Sync
      priority: 0
      type: string
    - jsonPath: .status.counts.drift
      name: Drift
      priority: 0
      type: integer
    - jsonPath: .status.nextFire.time
      name: Next Fire
      priority: 0
      type: string
    - jsonPath: .status.conditions[?(@.type=="Firing")].status
      name: Firing
      priority: 0
      type: string
    - jsonPath: .status.conditions[?(@.type=="Succeeding")].status
      name: Succeeding
      priority: 0
      type: string
    - jsonPath: .status.pauses[*].scope
      name: Paused
      priority: 0
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      priority: 0
      type: date
    - jsonPath: .spec.mode
      name: Mode
      priority: 1
      type: string
    - jsonPath: .spec.suspend
      name: Suspended
      priority: 1
      type: boolean
    - jsonPath: .status.pauses[*].reason
      name: Paused Because
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        properties:
          spec:
            properties:
              acknowledgedOrphans:
                items:
                  maxLength: 64
                  type: string
                maxItems: 5000
                nullable: true
                type: array
              blob:
                maxLength: 129
                pattern: ^(([^/\s.][^/\s]{0,63}/)?[^/\s.][^/\s]{0,63})$
                type: string
              defaults:
                nullable: true
                properties:
                  concurrency_policy:
                    enum:
                    - Allow
                    - Forbid
                    type: string
                  deadline:
                    maxLength: 32
                    nullable: true
                    pattern: ^((\d{1,3}w(\d{1,4}d)?|\d{1,4}d|\d{1,6}(\.\d+)?(ms|s|m|h))(\d{1,6}(\.\d+)?(ms|s|m|h))*)$
                    type: string
                    x-kubernetes-validations:
                    - rule: duration(self.replace('w', 'h').replace('d', 'h')) >= duration('1s')
                  deadline_action:
                    enum:
                    - Report
                    - Stop
                    type: string
                  due_time_input:
                    maxLength: 64
                    nullable: true
                    pattern: ^(\S(.*\S)?)$
                    type: string
                  owner:
                    maxLength: 63
                    nullable: true
                    pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$
                    type: string
                  pause_after_failures:
                    maximum: 100
                    minimum: 1
                    nullable: true
                    type: integer
                  retry:
                    nullable: true
                    properties:
                      backoff:
                        maxLength: 32
                        nullable: true
                        pattern: ^((\d{1,3}w(\d{1,4}d)?|\d{1,4}d|\d{1,6}(\.\d+)?(ms|s|m|h))(\d{1,6}(\.\d+)?(ms|s|m|h))*)$
                        type: string
                        x-kubernetes-validations:
                        - rule: duration(self.replace('w', 'h').replace('d', 'h')) >= duration('1s')
                      limit:
                        maximum: 10
                        minimum: 0
                        type: integer
                    required:
                    - limit
                    type: object
                  severity:
                    enum:
                    - critical
                    - warning
                    - info
                    type: string
                  target:
                    nullable: true
                    properties:
                      blob:
                        maxLength: 129
                        nullable: true
                        pattern: ^(([^/\s.][^/\s]{0,63}/)?[^/\s.][^/\s]{0,63})$
                        type: string
                      description:
                        maxLength: 256
                        nullable: true
                        type: string
                      input_data:
                        items:
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        nullable: true
                        type: array
                      revision:
                        maxLength: 36
                        nullable: true
                        pattern: (?i)^(latest|default|[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12})$
                        type: string
                      session:
                        maxLength: 64
                        nullable: true
                        pattern: ^(\S(.*\S)?)$
                        type: string
                      type:
                        enum:
                        - workflow
                        type: string
                      workflow:
                        maxLength: 64
                        nullable: true
                        pattern: ^(\S(.*\S)?)$
                        type: string
                    type: object
                  timezone:
                    maxLength: 64
                    minLength: 1
                    nullable: true
                    type: string
                type: object
              interval:
                default: 1m
                maxLength: 32
                nullable: true
                pattern: ^((\d{1,3}w(\d{1,4}d)?|\d{1,4}d|\d{1,6}(\.\d+)?(ms|s|m|h))(\d{1,6}(\.\d+)?(ms|s|m|h))*)$
                type: string
                x-kubernetes-validations:
                - rule: duration(self.replace('w', 'h').replace('d', 'h')) >= duration('1s')
              mode:
                default: Enforce
                enum:
                - Enforce
                - Observe
                type: string
              remoteDisable:
                enum:
                - Hold
                - Revert
                type: string
              removalPolicy:
                enum:
                - Keep
                - Disable
                type: string
              retimePolicy:
                enum:
                - Defer
                - Immediate
                type: string
              revision:
                maxLength: 36
                nullable: true
                pattern: (?i)^(latest|default|[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12})$
                type: string
              schedules:
                items:
                  properties:
                    alias:
                      maxLength: 42
                      pattern: ^([a-z0-9_-]{6,42})$
                      type: string
                    at:
                      maxLength: 5
                      nullable: true
                      pattern: ^(([01]?\d|2[0-3]):[0-5]\d)$
                      type: string
                    cadence:
                      maxLength: 12
                      nullable: true
                      pattern: (?i)^(daily|weekly|monthly|hourly|minutely|every:\d{1,6})$
                      type: string
                    concurrency_policy:
                      enum:
                      - Allow
                      - Forbid
                      type: string
                    cron_expression:
                      maxLength: 256
                      nullable: true
                      pattern: ^(\s*(@\w+|\S+(\s+\S+){4,5})\s*)$
                      type: string
                    day_of_month:
                      maximum: 31
                      minimum: 1
                      nullable: true
                      pattern: ^[Ll][Aa][Ss][Tt]$
                      x-kubernetes-int-or-string: true
                    days:
                      items:
                        maxLength: 9
                        pattern: (?i)^((mon|fri|sun)(day)?|tue(sday)?|wed(nesday)?|thu(rsday)?|sat(urday)?)$
                        type: string
                      maxItems: 7
                      minItems: 1
                      nullable: true
                      type: array
                    deadline:
                      maxLength: 32
                      nullable: true
                      pattern: ^((\d{1,3}w(\d{1,4}d)?|\d{1,4}d|\d{1,6}(\.\d+)?(ms|s|m|h))(\d{1,6}(\.\d+)?(ms|s|m|h))*)$
                      type: string
                      x-kubernetes-validations:
                      - rule: duration(self.replace('w', 'h').replace('d', 'h')) >= duration('1s')
                    deadline_action:
                      enum:
                      - Report
                      - Stop
                      type: string
                    description:
                      maxLength: 256
                      nullable: true
                      type: string
                    due_time_input:
                      maxLength: 64
                      nullable: true
                      pattern: ^(\S(.*\S)?)$
                      type: string
                    enabled:
                      nullable: true
                      type: boolean
                    end_date:
                      maxLength: 40
                      nullable: true
                      pattern: ^([12]\d{3}-\d\d-\d\d([Tt ]\d\d:\d\d(:\d\d(\.\d{1,9})?)?([Zz]| ?[+-]\d\d(:?\d\d)?)?)?)$
                      type: string
                    every:
                      maximum: 10080
                      minimum: 1
                      nullable: true
                      type: integer
                    invocation_target:
                      nullable: true
                      properties:
                        input_data:
                          items:
                            nullable: true
                            x-kubernetes-preserve-unknown-fields: true
                          nullable: true
                          type: array
                        target:
                          properties:
                            blob:
                              maxLength: 64
                              pattern: ^([^/\s.][^/\s]{0,63})$
                              type: string
                            org:
                              maxLength: 64
                              nullable: true
                              pattern: ^([^/\s.][^/\s]{0,63})$
                              type: string
                            revision:
                              maxLength: 36
                              nullable: true
                              pattern: (?i)^(latest|default|[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12})$
                              type: string
                            session:
                              maxLength: 64
                              pattern: ^(\S(.*\S)?)$
                              type: string
                          required:
                          - blob
                          - session
                          type: object
                          x-kubernetes-validations:
                          - rule: has(self.org) || !has(self.blob) || self.blob.matches('^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$')
                          - rule: '!self.session.matches(''^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$'') || (has(self.revision) && size(self.revision) == 36)'
                        workflow:
                          properties:
                            blob:
                              maxLength: 64
                              nullable: true
                              pattern: ^([^/\s.][^/\s]{0,63})$
                              type: string
                            definition:
                              maxLength: 64
                              pattern: ^(\S(.*\S)?)$
                              type: string
                            org:
                              maxLength: 64
                              nullable: true
                              pattern: ^([^/\s.][^/\s]{0,63})$
                              type: string
                            revision:
                              maxLength: 36
                              nullable: true
                              pattern: (?i)^(latest|default|[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12})$
                              type: string
                          required:
                          - definition
                          type: object
                          x-kubernetes-validations:
                          - rule: has(self.blob) == has(self.revision) && (has(self.blob) || !has(self.org))
                          - rule: has(self.org) || !has(self.blob) || self.blob.matches('^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$')
                      required:
                      - target
                      - workflow
                      type: object
                      x-kubernetes-validations:
                      - rule: '!self.workflow.definition.matches(''^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$'') || (has(self.workflow.revision) ? (has(self.workflow.revision) && size(self.workflow.revision) == 36) : (has(self.target.revision) && size(self.target.revision) == 36))'
                    invocation_target_type:
                      enum:
                      - workflow
                      type: string
                    invocation_time:
                      maxLength: 40
                      nullable: true
                      pattern: ^([12]\d{3}-\d\d-\d\d[Tt ]\d\d:\d\d(:\d\d(\.\d{1,9})?)?([Zz]| ?[+-]\d\d(:?\d\d)?)?)$
                      type: string
                    owner:
                      maxLength: 63
                      nullable: true
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$
                      type: string
                    pause_after_failures:
                      maximum: 100
                      minimum: 1
                      nullable: true
                      type: integer
                    repeat:
                      enum:
                      - recurring_cron
                      - one_time
                      type: string
                    replaces:
                      maxLength: 42
                      nullable: true
                      pattern: ^([a-z0-9_-]{6,42}|[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12})$
                      type: string
                    retry:
                      nullable: true
                      properties:
                        backoff:
                          maxLength: 32
                          nullable: true
                          pattern: ^((\d{1,3}w(\d{1,4}d)?|\d{1,4}d|\d{1,6}(\.\d+)?(ms|s|m|h))(\d{1,6}(\.\d+)?(ms|s|m|h))*)$
                          type: string
                          x-kubernetes-validations:
                          - rule: duration(self.replace('w', 'h').replace('d', 'h')) >= duration('1s')
                        limit:
                          maximum: 10
                          minimum: 0
                          type: integer
                      required:
                      - limit
                      type: object
                    severity:
                      enum:
                      - critical
                      - warning
                      - info
                      type: string
                    start_date:
                      maxLength: 40
                      nullable: true
                      pattern: ^([12]\d{3}-\d\d-\d\d([Tt ]\d\d:\d\d(:\d\d(\.\d{1,9})?)?([Zz]| ?[+-]\d\d(:?\d\d)?)?)?)$
                      type: string
                    target:
                      nullable: true
                      properties:
                        blob:
                          maxLength: 129
                          nullable: true
                          pattern: ^(([^/\s.][^/\s]{0,63}/)?[^/\s.][^/\s]{0,63})$
                          type: string
                        description:
                          maxLength: 256
                          nullable: true
                          type: string
                        input_data:
                          items:
                            nullable: true
                            x-kubernetes-preserve-unknown-fields: true
                          nullable: true
                          type: array
                        revision:
                          maxLength: 36
                          nullable: true
                          pattern: (?i)^(latest|default|[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12})$
                          type: string
                        session:
                          maxLength: 64
                          nullable: true
                          pattern: ^(\S(.*\S)?)$
                          type: string
                        type:
                          enum:
                          - workflow
                          type: string
                        workflow:
                          maxLength: 64
                          nullable: true
                          pattern: ^(\S(.*\S)?)$
                          type: string
                      type: object
                    timezone:
                      maxLength: 64
                      minLength: 1
                      nullable: true
                      type: string
                  required:
                  - alias
                  type: object
                  x-kubernetes-validations:
                  - rule: '!self.alias.matches(''^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$'')'
                  - rule: '(has(self.cron_expression) ? 1 : 0) + (has(self.invocation_time) ? 1 : 0) + (has(self.cadence) ? 1 : 0) == 1'
                  - rule: '!has(self.target) || !has(self.invocation_target)'
                  - rule: '!has(self.repeat) || (self.repeat == ''one_time'') == has(self.invocation_time)'
                  - rule: '!has(self.at) || (has(self.cadence) && self.cadence.lowerAscii() in [''daily'', ''weekly'', ''monthly''])'
                  - rule: '!has(self.days) || (has(self.cadence) && self.cadence.lowerAscii() in [''weekly''])'
                  - rule: '!has(self.day_of_month) || (has(self.cadence) && self.cadence.lowerAscii() in [''monthly''])'
                  - rule: '!has(self.every) || (has(self.cadence) && self.cadence.lowerAscii() in [''hourly'', ''minutely''])'
                  - rule: '!has(self.description) || !has(self.target) || !has(self.target.description)'
                  - rule: '!has(self.cadence) || (self.cadence.lowerAscii().startsWith(''every:'') ? int(self.cadence.substring(6)) : (has(self.every) ? self.every : 1) * (self.cadence.lowerAscii() == ''hourly'' ? 60 : 1)) in [1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30, 60, 120, 180, 240, 360, 480, 720, 1440, 10080]'
                maxItems: 1000
                type: array
                x-kubernetes-list-map-keys:
                - alias
                x-kubernetes-list-type: map
              secretRef:
                nullable: true
                properties:
                  name:
                    maxLength: 253
                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
                    type: string
                required:
                - name
                type: object
              suspend:
                default: false
                nullable: true
                type: boolean
              type:
                enum:
                - scheduler_blob_deployment
                type: string
              version:
                maximum: 1
                minimum: 1
                nullable: true
                pattern: ^1\.0$
                x-kubernetes-int-or-string: true
            required:
            - blob
            - schedules
            type: object
          status:
            default:
              observedGeneration: -1
            properties:
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      type: integer
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - observedGeneration
                  - lastTransitionTime
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              counts:
                properties:
                  acknowledged:
                    type: integer
                  declared:
                    type: integer
                  deferred:
                    type: integer
                  drift:
                    type: integer
                  driftByKind:
                    additionalProperties:
                      type: integer
                    type: object
                  firingOrphans:
                    type: integer
                  inSync:
                    type: integer
                  problems:
                    type: integer
                  retired:
                    type: integer
                type: object
              drift:
                items:
                  properties:
                    acknowledged:
                      type: boolean
                    alias:
                      type: string
                    changes:
                      items:
                        type: string
                      type: array
                    fields:
                      items:
                        type: string
                      type: array
                    firing:
                      type: boolean
                    id:
                      type: string
                    kind:
                      type: string
                    message:
                      type: string
                    replacedBy:
                      type: string
                    since:
                      format: date-time
                      type: string
                    timing:
                      properties:
                        cron:
                          type: string
                        end:
                          format: date-time
                          type: string
                        once:
                          type: string
                        start:
                          format: date-time
                          type: string
                        timezone:
                          type: string
                        workflow:
                          type: string
                      required:
                      - timezone
                      - workflow
                      type: object
                    twin:
                      type: string
                    twinSet:
                      type: string
                    twinState:
                      type: string
                    until:
                      format: date-time
                      type: string
                  required:
                  - kind
                  - since
                  - message
                  type: object
                type: array
              inSync:
                type: string
              lastCheckTime:
                format: date-time
                type: string
              lastHandledReconcileAt:
                type: string
              nextFire:
                properties:
                  alias:
                    type: string
                  time:
                    format: date-time
                    type: string
                required:
                - alias
                - time
                type: object
              observedGeneration:
                type: integer
              omittedPauses:
                type: integer
              ownsRevision:
                type: boolean
              pauses:
                items:
                  properties:
                    alias:
                      type: string
                    at:
                      type: string
                    by:
                      type: string
                    excludeAliases:
                      items:
                        type: string
                      type: array
                    inEffect:
                      type: boolean
                    moreAliases:
                      items:
                        type: string
                      type: array
                    reason:
                      type: string
                    scope:
                      type: string
                    source:
                      type: string
                    unconfirmed:
                      type: boolean
                    until:
                      format: date-time
                      type: string
                  required:
                  - scope
                  - inEffect
                  type: object
                type: array
              problems:
                items:
                  properties:
                    alias:
                      type: string
                    message:
                      type: string
                    reason:
                      type: string
                  required:
                  - reason
                  - message
                  type: object
                type: array
              revisionId:
                type: string
              switchedOff:
                items:
                  type: string
                type: array
              tracking:
                properties:
                  alertRouting:
                    items:
                      properties:
                        aliases:
                          items:
                            type: string
                          type: array
                        owner:
                          type: string
                        severity:
                          type: string
                      required:
                      - severity
                      - aliases
                      type: object
                    type: array
                  attemptedRuns:
                    items:
                      properties:
                        name:
                          type: string
                        notAfter:
                          format: date-time
                          type: string
                        uid:
                          type: string
                      required:
                      - name
                      - uid
                      - notAfter
                      type: object
                    type: array
                  attempts:
                    additionalProperties:
                      items:
                        properties:
                          at:
                            format: date-time
                            type: string
                          dueTime:
                            format: date-time
                            type: string
                          name:
                            type: string
                          result:
                            type: string
                          trigger:
                            type: string
                        required:
                        - name
                        - trigger
                        - at
                        - result
                        type: object
                      type: array
                    type: object
                  awaited:
                    additionalProperties:
                      format: date-time
                      type: string
                    type: object
                  badFires:
                    additionalProperties:
                      properties:
                        at:
                          format: date-time
                          type: string
                        status:
                          type: string
                        trigger:
                          type: string
                      required:
                      - at
                      type: object
                    type: object
                  badRuns:
                    additionalProperties:
                      properties:
                        ambiguous:
                          type: boolean
                        at:
                          format: date-time
                          type: string
                        failures:
                          type: integer
                        result:
                          type: string
                        stoppedAtDeadline:
                          type: boolean
                        trigger:
                          type: string
                      required:
                      - at
                      - result
                      type: object
                    type: object
                  carried:
                    additionalProperties:
                      items:
                        type: string
                      type: array
                    type: object
                  ceded:
                    additionalProperties:
                      format: date-time
                      type: string
                    type: object
                  corrections:
                    additionalProperties:
                      items:
                        format: date-time
                        type: string
                      type: array
                    type: object
                  creating:
                    type: boolean
                  cutOver:
                    additionalProperties:
                      format: date-time
                      type: string
                    type: object
                  declared:
                    items:
                      type: string
                    type: array
                  dropped:
                    items:
                      type: string
                    type: array
                  enabledSince:
                    additionalProperties:
                      format: date-time
                      type: string
                    type: object
                  excused:
                    items:
                      type: string
                    type: array
                  fireProblems:
                    type: integer
                  follows:
                    additionalProperties:
                      items:
                        type: string
                      type: array
                    type: object
                  formerAliases:
                    additionalProperties:
                      type: string
                    type: object
                  hashedCrons:
                    additionalProperties:
                      items:
                        type: string
                      type: array
                    type: object
                  held:
                    items:
                      type: string
                    type: array
                  ignored:
                    additionalProperties:
                      properties:
                        at:
                          format: date-time
                          type: string
                        fields:
                          items:
                            type: string
                          type: array
                      required:
                      - fields
                      - at
                      type: object
                    type: object
                  jobs:
                    additionalProperties:
                      items:
                        type: string
                      type: array
                    type: object
                  longRuns:
                    additionalProperties:
                      items:
                        format: date-time
                        type: string
                      type: array
                    type: object
                  noted:
                    additionalProperties:
                      items:
                        properties:
                          at:
                            format: date-time
                            type: string
                          result:
                            type: string
                        required:
                        - at
                        - result
                        type: object
                      type: array
                    type: object
                  notedOn:
                    items:
                      type: string
                    type: array
                  notedSince:
                    format: date-time
                    type: string
                  notes:
                    additionalProperties:
                      items:
                        type: string
                      type: array
                    type: object
                  offSince:
                    additionalProperties:
                      format: date-time
                      type: string
                    type: object
                  pageCursors:
                    items:
                      type: string
                    type: array
                  pausedOff:
                    items:
                      type: string
                    type: array
                  pausedOrphans:
                    items:
                      type: string
                    type: array
                  pending:
                    items:
                      type: string
                    type: array
                  pendingRetries:
                    additionalProperties:
                      properties:
                        attempt:
                          type: integer
                        dueTime:
                          format: date-time
                          type: string
                        failedAt:
                          format: date-time
                          type: string
                        refusal:
                          type: string
                        requested:
                          type: boolean
                        startAt:
                          format: date-time
                          type: string
                        trigger:
                          type: string
                      required:
                      - dueTime
                      - attempt
                      - startAt
                      - failedAt
                      type: object
                    type: object
                  releaseTimes:
                    additionalProperties:
                      format: date-time
                      type: string
                    type: object
                  releasedCrons:
                    additionalProperties:
                      type: string
                    type: object
                  renames:
                    additionalProperties:
                      properties:
                        at:
                          format: date-time
                          type: string
                        from:
                          items:
                            type: string
                          type: array
                        unstarted:
                          format: date-time
                          type: string
                      required:
                      - at
                      - from
                      type: object
                    type: object
                  runLimits:
                    items:
                      properties:
                        aliases:
                          items:
                            type: string
                          type: array
                        deadlineSeconds:
                          type: integer
                        pauseAfterFailures:
                          type: integer
                        stopAtDeadline:
                          type: boolean
                      required:
                      - aliases
                      type: object
                    type: array
                  skippedBeforeRetime:
                    additionalProperties:
                      format: date-time
                      type: string
                    type: object
                  skippedFires:
                    additionalProperties:
                      items:
                        properties:
                          first:
                            format: date-time
                            type: string
                          last:
                            format: date-time
                            type: string
                        required:
                        - first
                        - last
                        type: object
                      type: array
                    type: object
                  stopRequests:
                    additionalProperties:
                      items:
                        type: string
                      type: array
                    type: object
                  switchedOffSince:
                    additionalProperties:
                      format: date-time
                      type: string
                    type: object
                  switchedOffVersions:
                    additionalProperties:
                      type: string
                    type: object
                  takeoverTimes:
                    additionalProperties:
                      format: date-time
                      type: string
                    type: object
                  twins:
                    additionalProperties:
                      items:
                        type: string
                      type: array
                    type: object
                  unconfirmed:
                    items:
                      type: string
                    type: array
                  unjudgedFrom:
                    format: date-time
                    type: string
                  unrecordedFires:
                    additionalProperties:
                      format: date-time
                      type: string
                    type: object
                  waits:
                    additionalProperties:
                      items:
                        type: string
                      type: array
                    type: object
                  watched:
                    items:
                      properties:
                        marks:
                          additionalProperties:
                            type: string
                          type: object
                        since:
                          format: date-time
                          type: string
                      required:
                      - since
                      - marks
                      type: object
                    type: array
                type: object
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - fieldPath: .spec.blob
          rule: '!has(oldSelf.status) || !has(oldSelf.status.revisionId) || (self.spec.blob == oldSelf.spec.blob && (has(self.spec.revision) && size(self.spec.revision) == 36 ? self.spec.revision.lowerAscii() : '''') == (has(oldSelf.spec.revision) && size(oldSelf.spec.revision) == 36 ? oldSelf.spec.revision.lowerAscii() : ''''))'
        - fieldPath: .spec.schedules
          rule: 'has(self.status) || !self.spec.schedules.exists(s, (!has(s.timezone) && !(has(self.spec.defaults) && has(self.spec.defaults.timezone))) || (!has(s.target) && !has(s.invocation_target) && !(has(self.spec.defaults) && has(self.spec.defaults.target))) || ((has(s.target) || has(self.spec.defaults) && has(self.spec.defaults.target)) && !has(s.invocation_target) && !(has(s.target) && has(s.target.blob) ? true : has(self.spec.defaults) && has(self.spec.defaults.target) && has(self.spec.defaults.target.blob) && true)) || ((has(s.target) || has(self.spec.defaults) && has(self.spec.defaults.target)) && !has(s.invocation_target) && !(has(s.target) && has(s.target.session) ? true : has(self.spec.defaults) && has(self.spec.defaults.target) && has(self.spec.defaults.target.session) && true)) || ((has(s.target) || has(self.spec.defaults) && has(self.spec.defaults.target)) && !has(s.invocation_target) && !(has(s.target) && has(s.target.workflow) ? true : has(self.spec.defaults) && has(self.spec.defaults.target)
            && has(self.spec.defaults.target.workflow) && true)) || (!has(s.invocation_target) && (has(s.target) && has(s.target.session) ? s.target.session.matches(''^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$'') : has(self.spec.defaults) && has(self.spec.defaults.target) && has(self.spec.defaults.target.session) && self.spec.defaults.target.session.matches(''^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$'')) && !(has(s.target) && has(s.target.revision) ? size(s.target.revision) == 36 : has(self.spec.defaults) && has(self.spec.defaults.target) && has(self.spec.defaults.target.revision) && size(self.spec.defaults.target.revision) == 36)) || (!has(s.invocation_target) && (has(s.target) && has(s.target.workflow) ? s.target.workflow.matches(''^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$'') : has(self.spec.defaults) && has(self.spec.defaults.target) && has(self.spec.defaults.target.workflow) && self.spec.defaults.target.workflow.matches(''^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$''))
            && !(has(s.target) && has(s.target.revision) ? size(s.target.revision) == 36 : has(self.spec.defaults) && has(self.spec.defaults.target) && has(self.spec.defaults.target.revision) && size(self.spec.defaults.target.revision) == 36)) || (!has(s.deadline) && !(has(self.spec.defaults) && has(self.spec.defaults.deadline)) && (has(s.deadline_action) ? s.deadline_action == ''Stop'' : has(self.spec.defaults) && has(self.spec.defaults.deadline_action) && self.spec.defaults.deadline_action == ''Stop'')) || (!has(s.deadline) && !(has(self.spec.defaults) && has(self.spec.defaults.deadline)) && (has(self.spec.defaults) && has(self.spec.defaults.deadline_action) ? self.spec.defaults.deadline_action == ''Report'' : has(s.deadline_action)) && (!has(s.deadline_action) || s.deadline_action == ''Report'')))'
        - fieldPath: .spec.schedules
          rule: 'has(self.status) && has(oldSelf.status) && self.status != oldSelf.status || !self.spec.schedules.exists(s, (!has(s.timezone) && !(has(self.spec.defaults) && has(self.spec.defaults.timezone))) || (!has(s.target) && !has(s.invocation_target) && !(has(self.spec.defaults) && has(self.spec.defaults.target))) || ((has(s.target) || has(self.spec.defaults) && has(self.spec.defaults.target)) && !has(s.invocation_target) && !(has(s.target) && has(s.target.blob) ? true : has(self.spec.defaults) && has(self.spec.defaults.target) && has(self.spec.defaults.target.blob) && true)) || ((has(s.target) || has(self.spec.defaults) && has(self.spec.defaults.target)) && !has(s.invocation_target) && !(has(s.target) && has(s.target.session) ? true : has(self.spec.defaults) && has(self.spec.defaults.target) && has(self.spec.defaults.target.session) && true)) || ((has(s.target) || has(self.spec.defaults) && has(self.spec.defaults.target)) && !has(s.invocation_target) && !(has(s.target) && has(s.target.workflow)
            ? true : has(self.spec.defaults) && has(self.spec.defaults.target) && has(self.spec.defaults.target.workflow) && true)) || (!has(s.invocation_target) && (has(s.target) && has(s.target.session) ? s.target.session.matches(''^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$'') : has(self.spec.defaults) && has(self.spec.defaults.target) && has(self.spec.defaults.target.session) && self.spec.defaults.target.session.matches(''^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$'')) && !(has(s.target) && has(s.target.revision) ? size(s.target.revision) == 36 : has(self.spec.defaults) && has(self.spec.defaults.target) && has(self.spec.defaults.target.revision) && size(self.spec.defaults.target.revision) == 36)) || (!has(s.invocation_target) && (has(s.target) && has(s.target.workflow) ? s.target.workflow.matches(''^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$'') : has(self.spec.defaults) && has(self.spec.defaults.target) && has(self.spec.defaults.target.workflow) && self.spec.defaults.target.workflow.matches(''^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$''))
            && !(has(s.target) && has(s.target.revision) ? size(s.target.revision) == 36 : has(self.spec.defaults) && has(self.spec.defaults.target) && has(self.spec.defaults.target.revision) && size(self.spec.defaults.target.revision) == 36)) || (!has(s.deadline) && !(has(self.spec.defaults) && has(self.spec.defaults.deadline)) && (has(s.deadline_action) ? s.deadline_action == ''Stop'' : has(self.spec.defaults) && has(self.spec.defaults.deadline_action) && self.spec.defaults.deadline_action == ''Stop'')) || (!has(s.deadline) && !(has(self.spec.defaults) && has(self.spec.defaults.deadline)) && (has(self.spec.defaults) && has(self.spec.defaults.deadline_action) ? self.spec.defaults.deadline_action == ''Report'' : has(s.deadline_action)) && (!has(s.deadline_action) || s.deadline_action == ''Report'')))'
        - fieldPath: .spec.schedules
          rule: has(self.status) || size(self.spec.schedules.filter(s, has(s.cron_expression) && s.cron_expression.matches(r'^\s*((\S*[,-])?[6-9]\d|\S+\s+((\S*[,-])?(2[4-9]|[3-9]\d)|\S+\s+((\S*[,-])?(3[2-9]|[4-9]\d)|\S+\s+((\S*[,-])?(1[3-9]|[2-9]\d)|\S+\s+(\S*[,-])?[89]))))'))) == 0
        - fieldPath: .spec.schedules
          rule: has(self.status) && has(oldSelf.status) && self.status != oldSelf.status || size(self.spec.schedules.filter(s, has(s.cron_expression) && s.cron_expression.matches(r'^\s*((\S*[,-])?[6-9]\d|\S+\s+((\S*[,-])?(2[4-9]|[3-9]\d)|\S+\s+((\S*[,-])?(3[2-9]|[4-9]\d)|\S+\s+((\S*[,-])?(1[3-9]|[2-9]\d)|\S+\s+(\S*[,-])?[89]))))'))) <= size(oldSelf.spec.schedules.filter(s, has(s.cron_expression) && s.cron_expression.matches(r'^\s*((\S*[,-])?[6-9]\d|\S+\s+((\S*[,-])?(2[4-9]|[3-9]\d)|\S+\s+((\S*[,-])?(3[2-9]|[4-9]\d)|\S+\s+((\S*[,-])?(1[3-9]|[2-9]\d)|\S+\s+(\S*[,-])?[89]))))')))
        - fieldPath: .spec.schedules
          rule: has(self.status) || size(self.spec.schedules.filter(s, has(s.timezone) && !(s.timezone.lowerAscii() in {'africa/abidjan':1,'africa/accra':1,'africa/addis_ababa':1,'africa/algiers':1,'africa/asmara':1,'africa/asmera':1,'africa/bamako':1,'africa/bangui':1,'africa/banjul':1,'africa/bissau':1,'africa/blantyre':1,'africa/brazzaville':1,'africa/bujumbura':1,'africa/cairo':1,'africa/casablanca':1,'africa/ceuta':1,'africa/conakry':1,'africa/dakar':1,'africa/dar_es_salaam':1,'africa/djibouti':1,'africa/douala':1,'africa/el_aaiun':1,'africa/freetown':1,'africa/gaborone':1,'africa/harare':1,'africa/johannesburg':1,'africa/juba':1,'africa/kampala':1,'africa/khartoum':1,'africa/kigali':1,'africa/kinshasa':1,'africa/lagos':1,'africa/libreville':1,'africa/lome':1,'africa/luanda':1,'africa/lubumbashi':1,'africa/lusaka':1,'africa/malabo':1,'africa/maputo':1,'africa/maseru':1,'africa/mbabane':1,'africa/mogadishu':1,'africa/monrovia':1,'africa/nairobi':1,'africa/ndjamena':1,'africa/niamey':1,'africa/nouakchott':1,'africa/ouagadougou':1,'africa/porto-novo':1,'africa/sao_tome':1,'africa/timbuktu':1,'africa/tripoli':1,'africa/tunis':1,'africa/windhoek':1,'america/adak':1,'america/anchorage':1,'america/anguilla':1,'america/antigua':1,'america/araguaina':1,'america/argentina/buenos_aires':1,'america/argentina/catamarca':1,'america/argentina/comodrivadavia':1,'america/argentina/cordoba':1,'america/argentina/jujuy':1,'america/argentina/la_rioja':1,'america/argentina/mendoza':1,'america/argentina/rio_gallegos':1,'america/argentina/salta':1,'america/argentina/san_juan':1,'america/argentina/san_luis':1,'america/argentina/tucuman':1,'america/argentina/ushuaia':1,'america/aruba':1,'america/asuncion':1,'america/atikokan':1,'america/atka':1,'america/bahia':1,'america/bahia_banderas':1,'america/barbados':1,'america/belem':1,'america/belize':1,'america/blanc-sablon':1,'america/boa_vista':1,'america/bogota':1,'america/boise':1,'america/buenos_aires':1,'america/cambridge_bay':1,'america/campo_grande':1,'america/cancun':1,'america/caracas':1,'america/catamarca':1,'america/cayenne':1,'america/cayman':1,'america/chicago':1,'america/chihuahua':1,'america/ciudad_juarez':1,'america/coral_harbour':1,'america/cordoba':1,'america/costa_rica':1,'america/coyhaique':1,'america/creston':1,'america/cuiaba':1,'america/curacao':1,'america/danmarkshavn':1,'america/dawson':1,'america/dawson_creek':1,'america/denver':1,'america/detroit':1,'america/dominica':1,'america/edmonton':1,'america/eirunepe':1,'america/el_salvador':1,'america/ensenada':1,'america/fort_nelson':1,'america/fort_wayne':1,'america/fortaleza':1,'america/glace_bay':1,'america/godthab':1,'america/goose_bay':1,'america/grand_turk':1,'america/grenada':1,'america/guadeloupe':1,'america/guatemala':1,'america/guayaquil':1,'america/guyana':1,'america/halifax':1,'america/havana':1,'america/hermosillo':1,'america/indiana/indianapolis':1,'america/indiana/knox':1,'america/indiana/marengo':1,'america/indiana/petersburg':1,'america/indiana/tell_city':1,'america/indiana/vevay':1,'america/indiana/vincennes':1,'america/indiana/winamac':1,'america/indianapolis':1,'america/inuvik':1,'america/iqaluit':1,'america/jamaica':1,'america/jujuy':1,'america/juneau':1,'america/kentucky/louisville':1,'america/kentucky/monticello':1,'america/knox_in':1,'america/kralendijk':1,'america/la_paz':1,'america/lima':1,'america/los_angeles':1,'america/louisville':1,'america/lower_princes':1,'america/maceio':1,'america/managua':1,'america/manaus':1,'america/marigot':1,'america/martinique':1,'america/matamoros':1,'america/mazatlan':1,'america/mendoza':1,'america/menominee':1,'america/merida':1,'america/metlakatla':1,'america/mexico_city':1,'america/miquelon':1,'america/moncton':1,'america/monterrey':1,'america/montevideo':1,'america/montreal':1,'america/montserrat':1,'america/nassau':1,'america/new_york':1,'america/nipigon':1,'america/nome':1,'america/noronha':1,'america/north_dakota/beulah':1,'america/north_dakota/center':1,'america/north_dakota/new_salem':1,'america/nuuk':1,'america/ojinaga':1,'america/panama':1,'america/pangnirtung':1,'america/paramaribo':1,'america/phoenix':1,'america/port-au-prince':1,'america/port_of_spain':1,'america/porto_acre':1,'america/porto_velho':1,'america/puerto_rico':1,'america/punta_arenas':1,'america/rainy_river':1,'america/rankin_inlet':1,'america/recife':1,'america/regina':1,'america/resolute':1,'america/rio_branco':1,'america/rosario':1,'america/santa_isabel':1,'america/santarem':1,'america/santiago':1,'america/santo_domingo':1,'america/sao_paulo':1,'america/scoresbysund':1,'america/shiprock':1,'america/sitka':1,'america/st_barthelemy':1,'america/st_johns':1,'america/st_kitts':1,'america/st_lucia':1,'america/st_thomas':1,'america/st_vincent':1,'america/swift_current':1,'america/tegucigalpa':1,'america/thule':1,'america/thunder_bay':1,'america/tijuana':1,'america/toronto':1,'america/tortola':1,'america/vancouver':1,'america/virgin':1,'america/whitehorse':1,'america/winnipeg':1,'america/yakutat':1,'america/yellowknife':1,'antarctica/casey':1,'antarctica/davis':1,'antarctica/dumontdurville':1,'antarctica/macquarie':1,'antarctica/mawson':1,'antarctica/mcmurdo':1,'antarctica/palmer':1,'antarctica/rothera':1,'antarctica/south_pole':1,'antarctica/syowa':1,'antarctica/troll':1,'antarctica/vostok':1,'arctic/longyearbyen':1,'asia/aden':1,'asia/almaty':1,'asia/amman':1,'asia/anadyr':1,'asia/aqtau':1,'asia/aqtobe':1,'asia/ashgabat':1,'asia/ashkhabad':1,'asia/atyrau':1,'asia/baghdad':1,'asia/bahrain':1,'asia/baku':1,'asia/bangkok':1,'asia/barnaul':1,'asia/beirut':1,'asia/bishkek':1,'asia/brunei':1,'asia/calcutta':1,'asia/chita':1,'asia/choibalsan':1,'asia/chongqing':1,'asia/chungking':1,'asia/colombo':1,'asia/dacca':1,'asia/damascus':1,'asia/dhaka':1,'asia/dili':1,'asia/dubai':1,'asia/dushanbe':1,'asia/famagusta':1,'asia/gaza':1,'asia/harbin':1,'asia/hebron':1,'asia/ho_chi_minh':1,'asia/hong_kong':1,'asia/hovd':1,'asia/irkutsk':1,'asia/istanbul':1,'asia/jakarta':1,'asia/jayapura':1,'asia/jerusalem':1,'asia/kabul':1,'asia/kamchatka':1,'asia/karachi':1,'asia/kashgar':1,'asia/kathmandu':1,'asia/katmandu':1,'asia/khandyga':1,'asia/kolkata':1,'asia/krasnoyarsk':1,'asia/kuala_lumpur':1,'asia/kuching':1,'asia/kuwait':1,'asia/macao':1,'asia/macau':1,'asia/magadan':1,'asia/makassar':1,'asia/manila':1,'asia/muscat':1,'asia/nicosia':1,'asia/novokuznetsk':1,'asia/novosibirsk':1,'asia/omsk':1,'asia/oral':1,'asia/phnom_penh':1,'asia/pontianak':1,'asia/pyongyang':1,'asia/qatar':1,'asia/qostanay':1,'asia/qyzylorda':1,'asia/rangoon':1,'asia/riyadh':1,'asia/saigon':1,'asia/sakhalin':1,'asia/samarkand':1,'asia/seoul':1,'asia/shanghai':1,'asia/singapore':1,'asia/srednekolymsk':1,'asia/taipei':1,'asia/tashkent':1,'asia/tbilisi':1,'asia/tehran':1,'asia/tel_aviv':1,'asia/thimbu':1,'asia/thimphu':1,'asia/tokyo':1,'asia/tomsk':1,'asia/ujung_pandang':1,'asia/ulaanbaatar':1,'asia/ulan_bator':1,'asia/urumqi':1,'asia/ust-nera':1,'asia/vientiane':1,'asia/vladivostok':1,'asia/yakutsk':1,'asia/yangon':1,'asia/yekaterinburg':1,'asia/yerevan':1,'atlantic/azores':1,'atlantic/bermuda':1,'atlantic/canary':1,'atlantic/cape_verde':1,'atlantic/faeroe':1,'atlantic/faroe':1,'atlantic/jan_mayen':1,'atlantic/madeira':1,'atlantic/reykjavik':1,'atlantic/south_georgia':1,'atlantic/st_helena':1,'atlantic/stanley':1,'australia/act':1,'australia/adelaide':1,'australia/brisbane':1,'australia/broken_hill':1,'australia/canberra':1,'australia/currie':1,'australia/darwin':1,'australia/eucla':1,'australia/hobart':1,'australia/lhi':1,'australia/lindeman':1,'australia/lord_howe':1,'australia/melbourne':1,'australia/nsw':1,'australia/north':1,'australia/perth':1,'australia/queensland':1,'australia/south':1,'australia/sydney':1,'australia/tasmania':1,'australia/victoria':1,'australia/west':1,'australia/yancowinna':1,'brazil/acre':1,'brazil/denoronha':1,'brazil/east':1,'brazil/west':1,'cet':1,'cst6cdt':1,'canada/atlantic':1,'canada/central':1,'canada/eastern':1,'canada/mountain':1,'canada/newfoundland':1,'canada/pacific':1,'canada/saskatchewan':1,'canada/yukon':1,'chile/continental':1,'chile/easterisland':1,'cuba':1,'eet':1,'est':1,'est5edt':1,'egypt':1,'eire':1,'etc/gmt':1,'etc/gmt+0':1,'etc/gmt+1':1,'etc/gmt+10':1,'etc/gmt+11':1,'etc/gmt+12':1,'etc/gmt+2':1,'etc/gmt+3':1,'etc/gmt+4':1,'etc/gmt+5':1,'etc/gmt+6':1,'etc/gmt+7':1,'etc/gmt+8':1,'etc/gmt+9':1,'etc/gmt-0':1,'etc/gmt-1':1,'etc/gmt-10':1,'etc/gmt-11':1,'etc/gmt-12':1,'etc/gmt-13':1,'etc/gmt-14':1,'etc/gmt-2':1,'etc/gmt-3':1,'etc/gmt-4':1,'etc/gmt-5':1,'etc/gmt-6':1,'etc/gmt-7':1,'etc/gmt-8':1,'etc/gmt-9':1,'etc/gmt0':1,'etc/greenwich':1,'etc/uct':1,'etc/utc':1,'etc/universal':1,'etc/zulu':1,'europe/amsterdam':1,'europe/andorra':1,'europe/astrakhan':1,'europe/athens':1,'europe/belfast':1,'europe/belgrade':1,'europe/berlin':1,'europe/bratislava':1,'europe/brussels':1,'europe/bucharest':1,'europe/budapest':1,'europe/busingen':1,'europe/chisinau':1,'europe/copenhagen':1,'europe/dublin':1,'europe/gibraltar':1,'europe/guernsey':1,'europe/helsinki':1,'europe/isle_of_man':1,'europe/istanbul':1,'europe/jersey':1,'europe/kaliningrad':1,'europe/kiev':1,'europe/kirov':1,'europe/kyiv':1,'europe/lisbon':1,'europe/ljubljana':1,'europe/london':1,'europe/luxembourg':1,'europe/madrid':1,'europe/malta':1,'europe/mariehamn':1,'europe/minsk':1,'europe/monaco':1,'europe/moscow':1,'europe/nicosia':1,'europe/oslo':1,'europe/paris':1,'europe/podgorica':1,'europe/prague':1,'europe/riga':1,'europe/rome':1,'europe/samara':1,'europe/san_marino':1,'europe/sarajevo':1,'europe/saratov':1,'europe/simferopol':1,'europe/skopje':1,'europe/sofia':1,'europe/stockholm':1,'europe/tallinn':1,'europe/tirane':1,'europe/tiraspol':1,'europe/ulyanovsk':1,'europe/uzhgorod':1,'europe/vaduz':1,'europe/vatican':1,'europe/vienna':1,'europe/vilnius':1,'europe/volgograd':1,'europe/warsaw':1,'europe/zagreb':1,'europe/zaporozhye':1,'europe/zurich':1,'factory':1,'gb':1,'gb-eire':1,'gmt':1,'gmt+0':1,'gmt-0':1,'gmt0':1,'greenwich':1,'hst':1,'hongkong':1,'iceland':1,'indian/antananarivo':1,'indian/chagos':1,'indian/christmas':1,'indian/cocos':1,'indian/comoro':1,'indian/kerguelen':1,'indian/mahe':1,'indian/maldives':1,'indian/mauritius':1,'indian/mayotte':1,'indian/reunion':1,'iran':1,'israel':1,'jamaica':1,'japan':1,'kwajalein':1,'libya':1,'met':1,'mst':1,'mst7mdt':1,'mexico/bajanorte':1,'mexico/bajasur':1,'mexico/general':1,'nz':1,'nz-chat':1,'navajo':1,'prc':1,'pst8pdt':1,'pacific/apia':1,'pacific/auckland':1,'pacific/bougainville':1,'pacific/chatham':1,'pacific/chuuk':1,'pacific/easter':1,'pacific/efate':1,'pacific/enderbury':1,'pacific/fakaofo':1,'pacific/fiji':1,'pacific/funafuti':1,'pacific/galapagos':1,'pacific/gambier':1,'pacific/guadalcanal':1,'pacific/guam':1,'pacific/honolulu':1,'pacific/johnston':1,'pacific/kanton':1,'pacific/kiritimati':1,'pacific/kosrae':1,'pacific/kwajalein':1,'pacific/majuro':1,'pacific/marquesas':1,'pacific/midway':1,'pacific/nauru':1,'pacific/niue':1,'pacific/norfolk':1,'pacific/noumea':1,'pacific/pago_pago':1,'pacific/palau':1,'pacific/pitcairn':1,'pacific/pohnpei':1,'pacific/ponape':1,'pacific/port_moresby':1,'pacific/rarotonga':1,'pacific/saipan':1,'pacific/samoa':1,'pacific/tahiti':1,'pacific/tarawa':1,'pacific/tongatapu':1,'pacific/truk':1,'pacific/wake':1,'pacific/wallis':1,'pacific/yap':1,'poland':1,'portugal':1,'roc':1,'rok':1,'singapore':1,'turkey':1,'uct':1,'us/alaska':1,'us/aleutian':1,'us/arizona':1,'us/central':1,'us/east-indiana':1,'us/eastern':1,'us/hawaii':1,'us/indiana-starke':1,'us/michigan':1,'us/mountain':1,'us/pacific':1,'us/samoa':1,'utc':1,'universal':1,'w-su':1,'wet':1,'zulu':1})))
            == 0
        - fieldPath: .spec.schedules
          rule: has(self.status) && has(oldSelf.status) && self.status != oldSelf.status || size(self.spec.schedules.filter(s, has(s.timezone) && !(s.timezone.lowerAscii() in {'africa/abidjan':1,'africa/accra':1,'africa/addis_ababa':1,'africa/algiers':1,'africa/asmara':1,'africa/asmera':1,'africa/bamako':1,'africa/bangui':1,'africa/banjul':1,'africa/bissau':1,'africa/blantyre':1,'africa/brazzaville':1,'africa/bujumbura':1,'africa/cairo':1,'africa/casablanca':1,'africa/ceuta':1,'africa/conakry':1,'africa/dakar':1,'africa/dar_es_salaam':1,'africa/djibouti':1,'africa/douala':1,'africa/el_aaiun':1,'africa/freetown':1,'africa/gaborone':1,'africa/harare':1,'africa/johannesburg':1,'africa/juba':1,'africa/kampala':1,'africa/khartoum':1,'africa/kigali':1,'africa/kinshasa':1,'africa/lagos':1,'africa/libreville':1,'africa/lome':1,'africa/luanda':1,'africa/lubumbashi':1,'africa/lusaka':1,'africa/malabo':1,'africa/maputo':1,'africa/maseru':1,'africa/mbabane':1,'africa/mogadishu':1,'africa/monrovia':1,'africa/nairobi':1,'africa/ndjamena':1,'africa/niamey':1,'africa/nouakchott':1,'africa/ouagadougou':1,'africa/porto-novo':1,'africa/sao_tome':1,'africa/timbuktu':1,'africa/tripoli':1,'africa/tunis':1,'africa/windhoek':1,'america/adak':1,'america/anchorage':1,'america/anguilla':1,'america/antigua':1,'america/araguaina':1,'america/argentina/buenos_aires':1,'america/argentina/catamarca':1,'america/argentina/comodrivadavia':1,'america/argentina/cordoba':1,'america/argentina/jujuy':1,'america/argentina/la_rioja':1,'america/argentina/mendoza':1,'america/argentina/rio_gallegos':1,'america/argentina/salta':1,'america/argentina/san_juan':1,'america/argentina/san_luis':1,'america/argentina/tucuman':1,'america/argentina/ushuaia':1,'america/aruba':1,'america/asuncion':1,'america/atikokan':1,'america/atka':1,'america/bahia':1,'america/bahia_banderas':1,'america/barbados':1,'america/belem':1,'america/belize':1,'america/blanc-sablon':1,'america/boa_vista':1,'america/bogota':1,'america/boise':1,'america/buenos_aires':1,'america/cambridge_bay':1,'america/campo_grande':1,'america/cancun':1,'america/caracas':1,'america/catamarca':1,'america/cayenne':1,'america/cayman':1,'america/chicago':1,'america/chihuahua':1,'america/ciudad_juarez':1,'america/coral_harbour':1,'america/cordoba':1,'america/costa_rica':1,'america/coyhaique':1,'america/creston':1,'america/cuiaba':1,'america/curacao':1,'america/danmarkshavn':1,'america/dawson':1,'america/dawson_creek':1,'america/denver':1,'america/detroit':1,'america/dominica':1,'america/edmonton':1,'america/eirunepe':1,'america/el_salvador':1,'america/ensenada':1,'america/fort_nelson':1,'america/fort_wayne':1,'america/fortaleza':1,'america/glace_bay':1,'america/godthab':1,'america/goose_bay':1,'america/grand_turk':1,'america/grenada':1,'america/guadeloupe':1,'america/guatemala':1,'america/guayaquil':1,'america/guyana':1,'america/halifax':1,'america/havana':1,'america/hermosillo':1,'america/indiana/indianapolis':1,'america/indiana/knox':1,'america/indiana/marengo':1,'america/indiana/petersburg':1,'america/indiana/tell_city':1,'america/indiana/vevay':1,'america/indiana/vincennes':1,'america/indiana/winamac':1,'america/indianapolis':1,'america/inuvik':1,'america/iqaluit':1,'america/jamaica':1,'america/jujuy':1,'america/juneau':1,'america/kentucky/louisville':1,'america/kentucky/monticello':1,'america/knox_in':1,'america/kralendijk':1,'america/la_paz':1,'america/lima':1,'america/los_angeles':1,'america/louisville':1,'america/lower_princes':1,'america/maceio':1,'america/managua':1,'america/manaus':1,'america/marigot':1,'america/martinique':1,'america/matamoros':1,'america/mazatlan':1,'america/mendoza':1,'america/menominee':1,'america/merida':1,'america/metlakatla':1,'america/mexico_city':1,'america/miquelon':1,'america/moncton':1,'america/monterrey':1,'america/montevideo':1,'america/montreal':1,'america/montserrat':1,'america/nassau':1,'america/new_york':1,'america/nipigon':1,'america/nome':1,'america/noronha':1,'america/north_dakota/beulah':1,'america/north_dakota/center':1,'america/north_dakota/new_salem':1,'america/nuuk':1,'america/ojinaga':1,'america/panama':1,'america/pangnirtung':1,'america/paramaribo':1,'america/phoenix':1,'america/port-au-prince':1,'america/port_of_spain':1,'america/porto_acre':1,'america/porto_velho':1,'america/puerto_rico':1,'america/punta_arenas':1,'america/rainy_river':1,'america/rankin_inlet':1,'america/recife':1,'america/regina':1,'america/resolute':1,'america/rio_branco':1,'america/rosario':1,'america/santa_isabel':1,'america/santarem':1,'america/santiago':1,'america/santo_domingo':1,'america/sao_paulo':1,'america/scoresbysund':1,'america/shiprock':1,'america/sitka':1,'america/st_barthelemy':1,'america/st_johns':1,'america/st_kitts':1,'america/st_lucia':1,'america/st_thomas':1,'america/st_vincent':1,'america/swift_current':1,'america/tegucigalpa':1,'america/thule':1,'america/thunder_bay':1,'america/tijuana':1,'america/toronto':1,'america/tortola':1,'america/vancouver':1,'america/virgin':1,'america/whitehorse':1,'america/winnipeg':1,'america/yakutat':1,'america/yellowknife':1,'antarctica/casey':1,'antarctica/davis':1,'antarctica/dumontdurville':1,'antarctica/macquarie':1,'antarctica/mawson':1,'antarctica/mcmurdo':1,'antarctica/palmer':1,'antarctica/rothera':1,'antarctica/south_pole':1,'antarctica/syowa':1,'antarctica/troll':1,'antarctica/vostok':1,'arctic/longyearbyen':1,'asia/aden':1,'asia/almaty':1,'asia/amman':1,'asia/anadyr':1,'asia/aqtau':1,'asia/aqtobe':1,'asia/ashgabat':1,'asia/ashkhabad':1,'asia/atyrau':1,'asia/baghdad':1,'asia/bahrain':1,'asia/baku':1,'asia/bangkok':1,'asia/barnaul':1,'asia/beirut':1,'asia/bishkek':1,'asia/brunei':1,'asia/calcutta':1,'asia/chita':1,'asia/choibalsan':1,'asia/chongqing':1,'asia/chungking':1,'asia/colombo':1,'asia/dacca':1,'asia/damascus':1,'asia/dhaka':1,'asia/dili':1,'asia/dubai':1,'asia/dushanbe':1,'asia/famagusta':1,'asia/gaza':1,'asia/harbin':1,'asia/hebron':1,'asia/ho_chi_minh':1,'asia/hong_kong':1,'asia/hovd':1,'asia/irkutsk':1,'asia/istanbul':1,'asia/jakarta':1,'asia/jayapura':1,'asia/jerusalem':1,'asia/kabul':1,'asia/kamchatka':1,'asia/karachi':1,'asia/kashgar':1,'asia/kathmandu':1,'asia/katmandu':1,'asia/khandyga':1,'asia/kolkata':1,'asia/krasnoyarsk':1,'asia/kuala_lumpur':1,'asia/kuching':1,'asia/kuwait':1,'asia/macao':1,'asia/macau':1,'asia/magadan':1,'asia/makassar':1,'asia/manila':1,'asia/muscat':1,'asia/nicosia':1,'asia/novokuznetsk':1,'asia/novosibirsk':1,'asia/omsk':1,'asia/oral':1,'asia/phnom_penh':1,'asia/pontianak':1,'asia/pyongyang':1,'asia/qatar':1,'asia/qostanay':1,'asia/qyzylorda':1,'asia/rangoon':1,'asia/riyadh':1,'asia/saigon':1,'asia/sakhalin':1,'asia/samarkand':1,'asia/seoul':1,'asia/shanghai':1,'asia/singapore':1,'asia/srednekolymsk':1,'asia/taipei':1,'asia/tashkent':1,'asia/tbilisi':1,'asia/tehran':1,'asia/tel_aviv':1,'asia/thimbu':1,'asia/thimphu':1,'asia/tokyo':1,'asia/tomsk':1,'asia/ujung_pandang':1,'asia/ulaanbaatar':1,'asia/ulan_bator':1,'asia/urumqi':1,'asia/ust-nera':1,'asia/vientiane':1,'asia/vladivostok':1,'asia/yakutsk':1,'asia/yangon':1,'asia/yekaterinburg':1,'asia/yerevan':1,'atlantic/azores':1,'atlantic/bermuda':1,'atlantic/canary':1,'atlantic/cape_verde':1,'atlantic/faeroe':1,'atlantic/faroe':1,'atlantic/jan_mayen':1,'atlantic/madeira':1,'atlantic/reykjavik':1,'atlantic/south_georgia':1,'atlantic/st_helena':1,'atlantic/stanley':1,'australia/act':1,'australia/adelaide':1,'australia/brisbane':1,'australia/broken_hill':1,'australia/canberra':1,'australia/currie':1,'australia/darwin':1,'australia/eucla':1,'australia/hobart':1,'australia/lhi':1,'australia/lindeman':1,'australia/lord_howe':1,'australia/melbourne':1,'australia/nsw':1,'australia/north':1,'australia/perth':1,'australia/queensland':1,'australia/south':1,'australia/sydney':1,'australia/tasmania':1,'australia/victoria':1,'australia/west':1,'australia/yancowinna':1,'brazil/acre':1,'brazil/denoronha':1,'brazil/east':1,'brazil/west':1,'cet':1,'cst6cdt':1,'canada/atlantic':1,'canada/central':1,'canada/eastern':1,'canada/mountain':1,'canada/newfoundland':1,'canada/pacific':1,'canada/saskatchewan':1,'canada/yukon':1,'chile/continental':1,'chile/easterisland':1,'cuba':1,'eet':1,'est':1,'est5edt':1,'egypt':1,'eire':1,'etc/gmt':1,'etc/gmt+0':1,'etc/gmt+1':1,'etc/gmt+10':1,'etc/gmt+11':1,'etc/gmt+12':1,'etc/gmt+2':1,'etc/gmt+3':1,'etc/gmt+4':1,'etc/gmt+5':1,'etc/gmt+6':1,'etc/gmt+7':1,'etc/gmt+8':1,'etc/gmt+9':1,'etc/gmt-0':1,'etc/gmt-1':1,'etc/gmt-10':1,'etc/gmt-11':1,'etc/gmt-12':1,'etc/gmt-13':1,'etc/gmt-14':1,'etc/gmt-2':1,'etc/gmt-3':1,'etc/gmt-4':1,'etc/gmt-5':1,'etc/gmt-6':1,'etc/gmt-7':1,'etc/gmt-8':1,'etc/gmt-9':1,'etc/gmt0':1,'etc/greenwich':1,'etc/uct':1,'etc/utc':1,'etc/universal':1,'etc/zulu':1,'europe/amsterdam':1,'europe/andorra':1,'europe/astrakhan':1,'europe/athens':1,'europe/belfast':1,'europe/belgrade':1,'europe/berlin':1,'europe/bratislava':1,'europe/brussels':1,'europe/bucharest':1,'europe/budapest':1,'europe/busingen':1,'europe/chisinau':1,'europe/copenhagen':1,'europe/dublin':1,'europe/gibraltar':1,'europe/guernsey':1,'europe/helsinki':1,'europe/isle_of_man':1,'europe/istanbul':1,'europe/jersey':1,'europe/kaliningrad':1,'europe/kiev':1,'europe/kirov':1,'europe/kyiv':1,'europe/lisbon':1,'europe/ljubljana':1,'europe/london':1,'europe/luxembourg':1,'europe/madrid':1,'europe/malta':1,'europe/mariehamn':1,'europe/minsk':1,'europe/monaco':1,'europe/moscow':1,'europe/nicosia':1,'europe/oslo':1,'europe/paris':1,'europe/podgorica':1,'europe/prague':1,'europe/riga':1,'europe/rome':1,'europe/samara':1,'europe/san_marino':1,'europe/sarajevo':1,'europe/saratov':1,'europe/simferopol':1,'europe/skopje':1,'europe/sofia':1,'europe/stockholm':1,'europe/tallinn':1,'europe/tirane':1,'europe/tiraspol':1,'europe/ulyanovsk':1,'europe/uzhgorod':1,'europe/vaduz':1,'europe/vatican':1,'europe/vienna':1,'europe/vilnius':1,'europe/volgograd':1,'europe/warsaw':1,'europe/zagreb':1,'europe/zaporozhye':1,'europe/zurich':1,'factory':1,'gb':1,'gb-eire':1,'gmt':1,'gmt+0':1,'gmt-0':1,'gmt0':1,'greenwich':1,'hst':1,'hongkong':1,'iceland':1,'indian/antananarivo':1,'indian/chagos':1,'indian/christmas':1,'indian/cocos':1,'indian/comoro':1,'indian/kerguelen':1,'indian/mahe':1,'indian/maldives':1,'indian/mauritius':1,'indian/mayotte':1,'indian/reunion':1,'iran':1,'israel':1,'jamaica':1,'japan':1,'kwajalein':1,'libya':1,'met':1,'mst':1,'mst7mdt':1,'mexico/bajanorte':1,'mexico/bajasur':1,'mexico/general':1,'nz':1,'nz-chat':1,'navajo':1,'prc':1,'pst8pdt':1,'pacific/apia':1,'pacific/auckland':1,'pacific/bougainville':1,'pacific/chatham':1,'pacific/chuuk':1,'pacific/easter':1,'pacific/efate':1,'pacific/enderbury':1,'pacific/fakaofo':1,'pacific/fiji':1,'pacific/funafuti':1,'pacific/galapagos':1,'pacific/gambier':1,'pacific/guadalcanal':1,'pacific/guam':1,'pacific/honolulu':1,'pacific/johnston':1,'pacific/kanton':1,'pacific/kiritimati':1,'pacific/kosrae':1,'pacific/kwajalein':1,'pacific/majuro':1,'pacific/marquesas':1,'pacific/midway':1,'pacific/nauru':1,'pacific/niue':1,'pacific/norfolk':1,'pacific/noumea':1,'pacific/pago_pago':1,'pacific/palau':1,'pacific/pitcairn':1,'pacific/pohnpei':1,'pacific/ponape':1,'pacific/port_moresby':1,'pacific/rarotonga':1,'pacific/saipan':1,'pacific/samoa':1,'pacific/tahiti':1,'pacific/tarawa':1,'pacific/tongatapu':1,'pacific/truk':1,'pacific/wake':1,'pacific/wallis':1,'pacific/yap':1,'poland':1,'portugal':1,'roc':1,'rok':1,'singapore':1,'turkey':1,'uct':1,'us/alaska':1,'us/aleutian':1,'us/arizona':1,'us/central':1,'us/east-indiana':1,'us/eastern':1,'us/hawaii':1,'us/indiana-starke':1,'us/michigan':1,'us/mountain':1,'us/pacific':1,'us/samoa':1,'utc':1,'universal':1,'w-su':1,'wet':1,'zulu':1})))
            <= size(oldSelf.spec.schedules.filter(s, has(s.timezone) && !(s.timezone.lowerAscii() in {'africa/abidjan':1,'africa/accra':1,'africa/addis_ababa':1,'africa/algiers':1,'africa/asmara':1,'africa/asmera':1,'africa/bamako':1,'africa/bangui':1,'africa/banjul':1,'africa/bissau':1,'africa/blantyre':1,'africa/brazzaville':1,'africa/bujumbura':1,'africa/cairo':1,'africa/casablanca':1,'africa/ceuta':1,'africa/conakry':1,'africa/dakar':1,'africa/dar_es_salaam':1,'africa/djibouti':1,'africa/douala':1,'africa/el_aaiun':1,'africa/freetown':1,'africa/gaborone':1,'africa/harare':1,'africa/johannesburg':1,'africa/juba':1,'africa/kampala':1,'africa/khartoum':1,'africa/kigali':1,'africa/kinshasa':1,'africa/lagos':1,'africa/libreville':1,'africa/lome':1,'africa/luanda':1,'africa/lubumbashi':1,'africa/lusaka':1,'africa/malabo':1,'africa/maputo':1,'africa/maseru':1,'africa/mbabane':1,'africa/mogadishu':1,'africa/monrovia':1,'africa/nairobi':1,'africa/ndjamena':1,'africa/niamey':1,'africa/nouakchott':1,'africa/ouagadougou':1,'africa/porto-novo':1,'africa/sao_tome':1,'africa/timbuktu':1,'africa/tripoli':1,'africa/tunis':1,'africa/windhoek':1,'america/adak':1,'america/anchorage':1,'america/anguilla':1,'america/antigua':1,'america/araguaina':1,'america/argentina/buenos_aires':1,'america/argentina/catamarca':1,'america/argentina/comodrivadavia':1,'america/argentina/cordoba':1,'america/argentina/jujuy':1,'america/argentina/la_rioja':1,'america/argentina/mendoza':1,'america/argentina/rio_gallegos':1,'america/argentina/salta':1,'america/argentina/san_juan':1,'america/argentina/san_luis':1,'america/argentina/tucuman':1,'america/argentina/ushuaia':1,'america/aruba':1,'america/asuncion':1,'america/atikokan':1,'america/atka':1,'america/bahia':1,'america/bahia_banderas':1,'america/barbados':1,'america/belem':1,'america/belize':1,'america/blanc-sablon':1,'america/boa_vista':1,'america/bogota':1,'america/boise':1,'america/buenos_aires':1,'america/cambridge_bay':1,'america/campo_grande':1,'america/cancun':1,'america/caracas':1,'america/catamarca':1,'america/cayenne':1,'america/cayman':1,'america/chicago':1,'america/chihuahua':1,'america/ciudad_juarez':1,'america/coral_harbour':1,'america/cordoba':1,'america/costa_rica':1,'america/coyhaique':1,'america/creston':1,'america/cuiaba':1,'america/curacao':1,'america/danmarkshavn':1,'america/dawson':1,'america/dawson_creek':1,'america/denver':1,'america/detroit':1,'america/dominica':1,'america/edmonton':1,'america/eirunepe':1,'america/el_salvador':1,'america/ensenada':1,'america/fort_nelson':1,'america/fort_wayne':1,'america/fortaleza':1,'america/glace_bay':1,'america/godthab':1,'america/goose_bay':1,'america/grand_turk':1,'america/grenada':1,'america/guadeloupe':1,'america/guatemala':1,'america/guayaquil':1,'america/guyana':1,'america/halifax':1,'america/havana':1,'america/hermosillo':1,'america/indiana/indianapolis':1,'america/indiana/knox':1,'america/indiana/marengo':1,'america/indiana/petersburg':1,'america/indiana/tell_city':1,'america/indiana/vevay':1,'america/indiana/vincennes':1,'america/indiana/winamac':1,'america/indianapolis':1,'america/inuvik':1,'america/iqaluit':1,'america/jamaica':1,'america/jujuy':1,'america/juneau':1,'america/kentucky/louisville':1,'america/kentucky/monticello':1,'america/knox_in':1,'america/kralendijk':1,'america/la_paz':1,'america/lima':1,'america/los_angeles':1,'america/louisville':1,'america/lower_princes':1,'america/maceio':1,'america/managua':1,'america/manaus':1,'america/marigot':1,'america/martinique':1,'america/matamoros':1,'america/mazatlan':1,'america/mendoza':1,'america/menominee':1,'america/merida':1,'america/metlakatla':1,'america/mexico_city':1,'america/miquelon':1,'america/moncton':1,'america/monterrey':1,'america/montevideo':1,'america/montreal':1,'america/montserrat':1,'america/nassau':1,'america/new_york':1,'america/nipigon':1,'america/nome':1,'america/noronha':1,'america/north_dakota/beulah':1,'america/north_dakota/center':1,'america/north_dakota/new_salem':1,'america/nuuk':1,'america/ojinaga':1,'america/panama':1,'america/pangnirtung':1,'america/paramaribo':1,'america/phoenix':1,'america/port-au-prince':1,'america/port_of_spain':1,'america/porto_acre':1,'america/porto_velho':1,'america/puerto_rico':1,'america/punta_arenas':1,'america/rainy_river':1,'america/rankin_inlet':1,'america/recife':1,'america/regina':1,'america/resolute':1,'america/rio_branco':1,'america/rosario':1,'america/santa_isabel':1,'america/santarem':1,'america/santiago':1,'america/santo_domingo':1,'america/sao_paulo':1,'america/scoresbysund':1,'america/shiprock':1,'america/sitka':1,'america/st_barthelemy':1,'america/st_johns':1,'america/st_kitts':1,'america/st_lucia':1,'america/st_thomas':1,'america/st_vincent':1,'america/swift_current':1,'america/tegucigalpa':1,'america/thule':1,'america/thunder_bay':1,'america/tijuana':1,'america/toronto':1,'america/tortola':1,'america/vancouver':1,'america/virgin':1,'america/whitehorse':1,'america/winnipeg':1,'america/yakutat':1,'america/yellowknife':1,'antarctica/casey':1,'antarctica/davis':1,'antarctica/dumontdurville':1,'antarctica/macquarie':1,'antarctica/mawson':1,'antarctica/mcmurdo':1,'antarctica/palmer':1,'antarctica/rothera':1,'antarctica/south_pole':1,'antarctica/syowa':1,'antarctica/troll':1,'antarctica/vostok':1,'arctic/longyearbyen':1,'asia/aden':1,'asia/almaty':1,'asia/amman':1,'asia/anadyr':1,'asia/aqtau':1,'asia/aqtobe':1,'asia/ashgabat':1,'asia/ashkhabad':1,'asia/atyrau':1,'asia/baghdad':1,'asia/bahrain':1,'asia/baku':1,'asia/bangkok':1,'asia/barnaul':1,'asia/beirut':1,'asia/bishkek':1,'asia/brunei':1,'asia/calcutta':1,'asia/chita':1,'asia/choibalsan':1,'asia/chongqing':1,'asia/chungking':1,'asia/colombo':1,'asia/dacca':1,'asia/damascus':1,'asia/dhaka':1,'asia/dili':1,'asia/dubai':1,'asia/dushanbe':1,'asia/famagusta':1,'asia/gaza':1,'asia/harbin':1,'asia/hebron':1,'asia/ho_chi_minh':1,'asia/hong_kong':1,'asia/hovd':1,'asia/irkutsk':1,'asia/istanbul':1,'asia/jakarta':1,'asia/jayapura':1,'asia/jerusalem':1,'asia/kabul':1,'asia/kamchatka':1,'asia/karachi':1,'asia/kashgar':1,'asia/kathmandu':1,'asia/katmandu':1,'asia/khandyga':1,'asia/kolkata':1,'asia/krasnoyarsk':1,'asia/kuala_lumpur':1,'asia/kuching':1,'asia/kuwait':1,'asia/macao':1,'asia/macau':1,'asia/magadan':1,'asia/makassar':1,'asia/manila':1,'asia/muscat':1,'asia/nicosia':1,'asia/novokuznetsk':1,'asia/novosibirsk':1,'asia/omsk':1,'asia/oral':1,'asia/phnom_penh':1,'asia/pontianak':1,'asia/pyongyang':1,'asia/qatar':1,'asia/qostanay':1,'asia/qyzylorda':1,'asia/rangoon':1,'asia/riyadh':1,'asia/saigon':1,'asia/sakhalin':1,'asia/samarkand':1,'asia/seoul':1,'asia/shanghai':1,'asia/singapore':1,'asia/srednekolymsk':1,'asia/taipei':1,'asia/tashkent':1,'asia/tbilisi':1,'asia/tehran':1,'asia/tel_aviv':1,'asia/thimbu':1,'asia/thimphu':1,'asia/tokyo':1,'asia/tomsk':1,'asia/ujung_pandang':1,'asia/ulaanbaatar':1,'asia/ulan_bator':1,'asia/urumqi':1,'asia/ust-nera':1,'asia/vientiane':1,'asia/vladivostok':1,'asia/yakutsk':1,'asia/yangon':1,'asia/yekaterinburg':1,'asia/yerevan':1,'atlantic/azores':1,'atlantic/bermuda':1,'atlantic/canary':1,'atlantic/cape_verde':1,'atlantic/faeroe':1,'atlantic/faroe':1,'atlantic/jan_mayen':1,'atlantic/madeira':1,'atlantic/reykjavik':1,'atlantic/south_georgia':1,'atlantic/st_helena':1,'atlantic/stanley':1,'australia/act':1,'australia/adelaide':1,'australia/brisbane':1,'australia/broken_hill':1,'australia/canberra':1,'australia/currie':1,'australia/darwin':1,'australia/eucla':1,'australia/hobart':1,'australia/lhi':1,'australia/lindeman':1,'australia/lord_howe':1,'australia/melbourne':1,'australia/nsw':1,'australia/north':1,'australia/perth':1,'australia/queensland':1,'australia/south':1,'australia/sydney':1,'australia/tasmania':1,'australia/victoria':1,'australia/west':1,'australia/yancowinna':1,'brazil/acre':1,'brazil/denoronha':1,'brazil/east':1,'brazil/west':1,'cet':1,'cst6cdt':1,'canada/atlantic':1,'canada/central':1,'canada/eastern':1,'canada/mountain':1,'canada/newfoundland':1,'canada/pacific':1,'canada/saskatchewan':1,'canada/yukon':1,'chile/continental':1,'chile/easterisland':1,'cuba':1,'eet':1,'est':1,'est5edt':1,'egypt':1,'eire':1,'etc/gmt':1,'etc/gmt+0':1,'etc/gmt+1':1,'etc/gmt+10':1,'etc/gmt+11':1,'etc/gmt+12':1,'etc/gmt+2':1,'etc/gmt+3':1,'etc/gmt+4':1,'etc/gmt+5':1,'etc/gmt+6':1,'etc/gmt+7':1,'etc/gmt+8':1,'etc/gmt+9':1,'etc/gmt-0':1,'etc/gmt-1':1,'etc/gmt-10':1,'etc/gmt-11':1,'etc/gmt-12':1,'etc/gmt-13':1,'etc/gmt-14':1,'etc/gmt-2':1,'etc/gmt-3':1,'etc/gmt-4':1,'etc/gmt-5':1,'etc/gmt-6':1,'etc/gmt-7':1,'etc/gmt-8':1,'etc/gmt-9':1,'etc/gmt0':1,'etc/greenwich':1,'etc/uct':1,'etc/utc':1,'etc/universal':1,'etc/zulu':1,'europe/amsterdam':1,'europe/andorra':1,'europe/astrakhan':1,'europe/athens':1,'europe/belfast':1,'europe/belgrade':1,'europe/berlin':1,'europe/bratislava':1,'europe/brussels':1,'europe/bucharest':1,'europe/budapest':1,'europe/busingen':1,'europe/chisinau':1,'europe/copenhagen':1,'europe/dublin':1,'europe/gibraltar':1,'europe/guernsey':1,'europe/helsinki':1,'europe/isle_of_man':1,'europe/istanbul':1,'europe/jersey':1,'europe/kaliningrad':1,'europe/kiev':1,'europe/kirov':1,'europe/kyiv':1,'europe/lisbon':1,'europe/ljubljana':1,'europe/london':1,'europe/luxembourg':1,'europe/madrid':1,'europe/malta':1,'europe/mariehamn':1,'europe/minsk':1,'europe/monaco':1,'europe/moscow':1,'europe/nicosia':1,'europe/oslo':1,'europe/paris':1,'europe/podgorica':1,'europe/prague':1,'europe/riga':1,'europe/rome':1,'europe/samara':1,'europe/san_marino':1,'europe/sarajevo':1,'europe/saratov':1,'europe/simferopol':1,'europe/skopje':1,'europe/sofia':1,'europe/stockholm':1,'europe/tallinn':1,'europe/tirane':1,'europe/tiraspol':1,'europe/ulyanovsk':1,'europe/uzhgorod':1,'europe/vaduz':1,'europe/vatican':1,'europe/vienna':1,'europe/vilnius':1,'europe/volgograd':1,'europe/warsaw':1,'europe/zagreb':1,'europe/zaporozhye':1,'europe/zurich':1,'factory':1,'gb':1,'gb-eire':1,'gmt':1,'gmt+0':1,'gmt-0':1,'gmt0':1,'greenwich':1,'hst':1,'hongkong':1,'iceland':1,'indian/antananarivo':1,'indian/chagos':1,'indian/christmas':1,'indian/cocos':1,'indian/comoro':1,'indian/kerguelen':1,'indian/mahe':1,'indian/maldives':1,'indian/mauritius':1,'indian/mayotte':1,'indian/reunion':1,'iran':1,'israel':1,'jamaica':1,'japan':1,'kwajalein':1,'libya':1,'met':1,'mst':1,'mst7mdt':1,'mexico/bajanorte':1,'mexico/bajasur':1,'mexico/general':1,'nz':1,'nz-chat':1,'navajo':1,'prc':1,'pst8pdt':1,'pacific/apia':1,'pacific/auckland':1,'pacific/bougainville':1,'pacific/chatham':1,'pacific/chuuk':1,'pacific/easter':1,'pacific/efate':1,'pacific/enderbury':1,'pacific/fakaofo':1,'pacific/fiji':1,'pacific/funafuti':1,'pacific/galapagos':1,'pacific/gambier':1,'pacific/guadalcanal':1,'pacific/guam':1,'pacific/honolulu':1,'pacific/johnston':1,'pacific/kanton':1,'pacific/kiritimati':1,'pacific/kosrae':1,'pacific/kwajalein':1,'pacific/majuro':1,'pacific/marquesas':1,'pacific/midway':1,'pacific/nauru':1,'pacific/niue':1,'pacific/norfolk':1,'pacific/noumea':1,'pacific/pago_pago':1,'pacific/palau':1,'pacific/pitcairn':1,'pacific/pohnpei':1,'pacific/ponape':1,'pacific/port_moresby':1,'pacific/rarotonga':1,'pacific/saipan':1,'pacific/samoa':1,'pacific/tahiti':1,'pacific/tarawa':1,'pacific/tongatapu':1,'pacific/truk':1,'pacific/wake':1,'pacific/wallis':1,'pacific/yap':1,'poland':1,'portugal':1,'roc':1,'rok':1,'singapore':1,'turkey':1,'uct':1,'us/alaska':1,'us/aleutian':1,'us/arizona':1,'us/central':1,'us/east-indiana':1,'us/eastern':1,'us/hawaii':1,'us/indiana-starke':1,'us/michigan':1,'us/mountain':1,'us/pacific':1,'us/samoa':1,'utc':1,'universal':1,'w-su':1,'wet':1,'zulu':1})))
        - fieldPath: .spec.defaults.timezone
          rule: '!has(self.spec.defaults) || !has(self.spec.defaults.timezone) || self.spec.defaults.timezone.lowerAscii() in {''africa/abidjan'':1,''africa/accra'':1,''africa/addis_ababa'':1,''africa/algiers'':1,''africa/asmara'':1,''africa/asmera'':1,''africa/bamako'':1,''africa/bangui'':1,''africa/banjul'':1,''africa/bissau'':1,''africa/blantyre'':1,''africa/brazzaville'':1,''africa/bujumbura'':1,''africa/cairo'':1,''africa/casablanca'':1,''africa/ceuta'':1,''africa/conakry'':1,''africa/dakar'':1,''africa/dar_es_salaam'':1,''africa/djibouti'':1,''africa/douala'':1,''africa/el_aaiun'':1,''africa/freetown'':1,''africa/gaborone'':1,''africa/harare'':1,''africa/johannesburg'':1,''africa/juba'':1,''africa/kampala'':1,''africa/khartoum'':1,''africa/kigali'':1,''africa/kinshasa'':1,''africa/lagos'':1,''africa/libreville'':1,''africa/lome'':1,''africa/luanda'':1,''africa/lubumbashi'':1,''africa/lusaka'':1,''africa/malabo'':1,''africa/maputo'':1,''africa/maseru'':1,''africa/mbabane'':1,''africa/mogadishu'':1,''africa/monrovia'':1,''africa/nairobi'':1,''africa/ndjamena'':1,''africa/niamey'':1,''africa/nouakchott'':1,''africa/ouagadougou'':1,''africa/porto-novo'':1,''africa/sao_tome'':1,''africa/timbuktu'':1,''africa/tripoli'':1,''africa/tunis'':1,''africa/windhoek'':1,''america/adak'':1,''america/anchorage'':1,''america/anguilla'':1,''america/antigua'':1,''america/araguaina'':1,''america/argentina/buenos_aires'':1,''america/argentina/catamarca'':1,''america/argentina/comodrivadavia'':1,''america/argentina/cordoba'':1,''america/argentina/jujuy'':1,''america/argentina/la_rioja'':1,''america/argentina/mendoza'':1,''america/argentina/rio_gallegos'':1,''america/argentina/salta'':1,''america/argentina/san_juan'':1,''america/argentina/san_luis'':1,''america/argentina/tucuman'':1,''america/argentina/ushuaia'':1,''america/aruba'':1,''america/asuncion'':1,''america/atikokan'':1,''america/atka'':1,''america/bahia'':1,''america/bahia_banderas'':1,''america/barbados'':1,''america/belem'':1,''america/belize'':1,''america/blanc-sablon'':1,''america/boa_vista'':1,''america/bogota'':1,''america/boise'':1,''america/buenos_aires'':1,''america/cambridge_bay'':1,''america/campo_grande'':1,''america/cancun'':1,''america/caracas'':1,''america/catamarca'':1,''america/cayenne'':1,''america/cayman'':1,''america/chicago'':1,''america/chihuahua'':1,''america/ciudad_juarez'':1,''america/coral_harbour'':1,''america/cordoba'':1,''america/costa_rica'':1,''america/coyhaique'':1,''america/creston'':1,''america/cuiaba'':1,''america/curacao'':1,''america/danmarkshavn'':1,''america/dawson'':1,''america/dawson_creek'':1,''america/denver'':1,''america/detroit'':1,''america/dominica'':1,''america/edmonton'':1,''america/eirunepe'':1,''america/el_salvador'':1,''america/ensenada'':1,''america/fort_nelson'':1,''america/fort_wayne'':1,''america/fortaleza'':1,''america/glace_bay'':1,''america/godthab'':1,''america/goose_bay'':1,''america/grand_turk'':1,''america/grenada'':1,''america/guadeloupe'':1,''america/guatemala'':1,''america/guayaquil'':1,''america/guyana'':1,''america/halifax'':1,''america/havana'':1,''america/hermosillo'':1,''america/indiana/indianapolis'':1,''america/indiana/knox'':1,''america/indiana/marengo'':1,''america/indiana/petersburg'':1,''america/indiana/tell_city'':1,''america/indiana/vevay'':1,''america/indiana/vincennes'':1,''america/indiana/winamac'':1,''america/indianapolis'':1,''america/inuvik'':1,''america/iqaluit'':1,''america/jamaica'':1,''america/jujuy'':1,''america/juneau'':1,''america/kentucky/louisville'':1,''america/kentucky/monticello'':1,''america/knox_in'':1,''america/kralendijk'':1,''america/la_paz'':1,''america/lima'':1,''america/los_angeles'':1,''america/louisville'':1,''america/lower_princes'':1,''america/maceio'':1,''america/managua'':1,''america/manaus'':1,''america/marigot'':1,''america/martinique'':1,''america/matamoros'':1,''america/mazatlan'':1,''america/mendoza'':1,''america/menominee'':1,''america/merida'':1,''america/metlakatla'':1,''america/mexico_city'':1,''america/miquelon'':1,''america/moncton'':1,''america/monterrey'':1,''america/montevideo'':1,''america/montreal'':1,''america/montserrat'':1,''america/nassau'':1,''america/new_york'':1,''america/nipigon'':1,''america/nome'':1,''america/noronha'':1,''america/north_dakota/beulah'':1,''america/north_dakota/center'':1,''america/north_dakota/new_salem'':1,''america/nuuk'':1,''america/ojinaga'':1,''america/panama'':1,''america/pangnirtung'':1,''america/paramaribo'':1,''america/phoenix'':1,''america/port-au-prince'':1,''america/port_of_spain'':1,''america/porto_acre'':1,''america/porto_velho'':1,''america/puerto_rico'':1,''america/punta_arenas'':1,''america/rainy_river'':1,''america/rankin_inlet'':1,''america/recife'':1,''america/regina'':1,''america/resolute'':1,''america/rio_branco'':1,''america/rosario'':1,''america/santa_isabel'':1,''america/santarem'':1,''america/santiago'':1,''america/santo_domingo'':1,''america/sao_paulo'':1,''america/scoresbysund'':1,''america/shiprock'':1,''america/sitka'':1,''america/st_barthelemy'':1,''america/st_johns'':1,''america/st_kitts'':1,''america/st_lucia'':1,''america/st_thomas'':1,''america/st_vincent'':1,''america/swift_current'':1,''america/tegucigalpa'':1,''america/thule'':1,''america/thunder_bay'':1,''america/tijuana'':1,''america/toronto'':1,''america/tortola'':1,''america/vancouver'':1,''america/virgin'':1,''america/whitehorse'':1,''america/winnipeg'':1,''america/yakutat'':1,''america/yellowknife'':1,''antarctica/casey'':1,''antarctica/davis'':1,''antarctica/dumontdurville'':1,''antarctica/macquarie'':1,''antarctica/mawson'':1,''antarctica/mcmurdo'':1,''antarctica/palmer'':1,''antarctica/rothera'':1,''antarctica/south_pole'':1,''antarctica/syowa'':1,''antarctica/troll'':1,''antarctica/vostok'':1,''arctic/longyearbyen'':1,''asia/aden'':1,''asia/almaty'':1,''asia/amman'':1,''asia/anadyr'':1,''asia/aqtau'':1,''asia/aqtobe'':1,''asia/ashgabat'':1,''asia/ashkhabad'':1,''asia/atyrau'':1,''asia/baghdad'':1,''asia/bahrain'':1,''asia/baku'':1,''asia/bangkok'':1,''asia/barnaul'':1,''asia/beirut'':1,''asia/bishkek'':1,''asia/brunei'':1,''asia/calcutta'':1,''asia/chita'':1,''asia/choibalsan'':1,''asia/chongqing'':1,''asia/chungking'':1,''asia/colombo'':1,''asia/dacca'':1,''asia/damascus'':1,''asia/dhaka'':1,''asia/dili'':1,''asia/dubai'':1,''asia/dushanbe'':1,''asia/famagusta'':1,''asia/gaza'':1,''asia/harbin'':1,''asia/hebron'':1,''asia/ho_chi_minh'':1,''asia/hong_kong'':1,''asia/hovd'':1,''asia/irkutsk'':1,''asia/istanbul'':1,''asia/jakarta'':1,''asia/jayapura'':1,''asia/jerusalem'':1,''asia/kabul'':1,''asia/kamchatka'':1,''asia/karachi'':1,''asia/kashgar'':1,''asia/kathmandu'':1,''asia/katmandu'':1,''asia/khandyga'':1,''asia/kolkata'':1,''asia/krasnoyarsk'':1,''asia/kuala_lumpur'':1,''asia/kuching'':1,''asia/kuwait'':1,''asia/macao'':1,''asia/macau'':1,''asia/magadan'':1,''asia/makassar'':1,''asia/manila'':1,''asia/muscat'':1,''asia/nicosia'':1,''asia/novokuznetsk'':1,''asia/novosibirsk'':1,''asia/omsk'':1,''asia/oral'':1,''asia/phnom_penh'':1,''asia/pontianak'':1,''asia/pyongyang'':1,''asia/qatar'':1,''asia/qostanay'':1,''asia/qyzylorda'':1,''asia/rangoon'':1,''asia/riyadh'':1,''asia/saigon'':1,''asia/sakhalin'':1,''asia/samarkand'':1,''asia/seoul'':1,''asia/shanghai'':1,''asia/singapore'':1,''asia/srednekolymsk'':1,''asia/taipei'':1,''asia/tashkent'':1,''asia/tbilisi'':1,''asia/tehran'':1,''asia/tel_aviv'':1,''asia/thimbu'':1,''asia/thimphu'':1,''asia/tokyo'':1,''asia/tomsk'':1,''asia/ujung_pandang'':1,''asia/ulaanbaatar'':1,''asia/ulan_bator'':1,''asia/urumqi'':1,''asia/ust-nera'':1,''asia/vientiane'':1,''asia/vladivostok'':1,''asia/yakutsk'':1,''asia/yangon'':1,''asia/yekaterinburg'':1,''asia/yerevan'':1,''atlantic/azores'':1,''atlantic/bermuda'':1,''atlantic/canary'':1,''atlantic/cape_verde'':1,''atlantic/faeroe'':1,''atlantic/faroe'':1,''atlantic/jan_mayen'':1,''atlantic/madeira'':1,''atlantic/reykjavik'':1,''atlantic/south_georgia'':1,''atlantic/st_helena'':1,''atlantic/stanley'':1,''australia/act'':1,''australia/adelaide'':1,''australia/brisbane'':1,''australia/broken_hill'':1,''australia/canberra'':1,''australia/currie'':1,''australia/darwin'':1,''australia/eucla'':1,''australia/hobart'':1,''australia/lhi'':1,''australia/lindeman'':1,''australia/lord_howe'':1,''australia/melbourne'':1,''australia/nsw'':1,''australia/north'':1,''australia/perth'':1,''australia/queensland'':1,''australia/south'':1,''australia/sydney'':1,''australia/tasmania'':1,''australia/victoria'':1,''australia/west'':1,''australia/yancowinna'':1,''brazil/acre'':1,''brazil/denoronha'':1,''brazil/east'':1,''brazil/west'':1,''cet'':1,''cst6cdt'':1,''canada/atlantic'':1,''canada/central'':1,''canada/eastern'':1,''canada/mountain'':1,''canada/newfoundland'':1,''canada/pacific'':1,''canada/saskatchewan'':1,''canada/yukon'':1,''chile/continental'':1,''chile/easterisland'':1,''cuba'':1,''eet'':1,''est'':1,''est5edt'':1,''egypt'':1,''eire'':1,''etc/gmt'':1,''etc/gmt+0'':1,''etc/gmt+1'':1,''etc/gmt+10'':1,''etc/gmt+11'':1,''etc/gmt+12'':1,''etc/gmt+2'':1,''etc/gmt+3'':1,''etc/gmt+4'':1,''etc/gmt+5'':1,''etc/gmt+6'':1,''etc/gmt+7'':1,''etc/gmt+8'':1,''etc/gmt+9'':1,''etc/gmt-0'':1,''etc/gmt-1'':1,''etc/gmt-10'':1,''etc/gmt-11'':1,''etc/gmt-12'':1,''etc/gmt-13'':1,''etc/gmt-14'':1,''etc/gmt-2'':1,''etc/gmt-3'':1,''etc/gmt-4'':1,''etc/gmt-5'':1,''etc/gmt-6'':1,''etc/gmt-7'':1,''etc/gmt-8'':1,''etc/gmt-9'':1,''etc/gmt0'':1,''etc/greenwich'':1,''etc/uct'':1,''etc/utc'':1,''etc/universal'':1,''etc/zulu'':1,''europe/amsterdam'':1,''europe/andorra'':1,''europe/astrakhan'':1,''europe/athens'':1,''europe/belfast'':1,''europe/belgrade'':1,''europe/berlin'':1,''europe/bratislava'':1,''europe/brussels'':1,''europe/bucharest'':1,''europe/budapest'':1,''europe/busingen'':1,''europe/chisinau'':1,''europe/copenhagen'':1,''europe/dublin'':1,''europe/gibraltar'':1,''europe/guernsey'':1,''europe/helsinki'':1,''europe/isle_of_man'':1,''europe/istanbul'':1,''europe/jersey'':1,''europe/kaliningrad'':1,''europe/kiev'':1,''europe/kirov'':1,''europe/kyiv'':1,''europe/lisbon'':1,''europe/ljubljana'':1,''europe/london'':1,''europe/luxembourg'':1,''europe/madrid'':1,''europe/malta'':1,''europe/mariehamn'':1,''europe/minsk'':1,''europe/monaco'':1,''europe/moscow'':1,''europe/nicosia'':1,''europe/oslo'':1,''europe/paris'':1,''europe/podgorica'':1,''europe/prague'':1,''europe/riga'':1,''europe/rome'':1,''europe/samara'':1,''europe/san_marino'':1,''europe/sarajevo'':1,''europe/saratov'':1,''europe/simferopol'':1,''europe/skopje'':1,''europe/sofia'':1,''europe/stockholm'':1,''europe/tallinn'':1,''europe/tirane'':1,''europe/tiraspol'':1,''europe/ulyanovsk'':1,''europe/uzhgorod'':1,''europe/vaduz'':1,''europe/vatican'':1,''europe/vienna'':1,''europe/vilnius'':1,''europe/volgograd'':1,''europe/warsaw'':1,''europe/zagreb'':1,''europe/zaporozhye'':1,''europe/zurich'':1,''factory'':1,''gb'':1,''gb-eire'':1,''gmt'':1,''gmt+0'':1,''gmt-0'':1,''gmt0'':1,''greenwich'':1,''hst'':1,''hongkong'':1,''iceland'':1,''indian/antananarivo'':1,''indian/chagos'':1,''indian/christmas'':1,''indian/cocos'':1,''indian/comoro'':1,''indian/kerguelen'':1,''indian/mahe'':1,''indian/maldives'':1,''indian/mauritius'':1,''indian/mayotte'':1,''indian/reunion'':1,''iran'':1,''israel'':1,''jamaica'':1,''japan'':1,''kwajalein'':1,''libya'':1,''met'':1,''mst'':1,''mst7mdt'':1,''mexico/bajanorte'':1,''mexico/bajasur'':1,''mexico/general'':1,''nz'':1,''nz-chat'':1,''navajo'':1,''prc'':1,''pst8pdt'':1,''pacific/apia'':1,''pacific/auckland'':1,''pacific/bougainville'':1,''pacific/chatham'':1,''pacific/chuuk'':1,''pacific/easter'':1,''pacific/efate'':1,''pacific/enderbury'':1,''pacific/fakaofo'':1,''pacific/fiji'':1,''pacific/funafuti'':1,''pacific/galapagos'':1,''pacific/gambier'':1,''pacific/guadalcanal'':1,''pacific/guam'':1,''pacific/honolulu'':1,''pacific/johnston'':1,''pacific/kanton'':1,''pacific/kiritimati'':1,''pacific/kosrae'':1,''pacific/kwajalein'':1,''pacific/majuro'':1,''pacific/marquesas'':1,''pacific/midway'':1,''pacific/nauru'':1,''pacific/niue'':1,''pacific/norfolk'':1,''pacific/noumea'':1,''pacific/pago_pago'':1,''pacific/palau'':1,''pacific/pitcairn'':1,''pacific/pohnpei'':1,''pacific/ponape'':1,''pacific/port_moresby'':1,''pacific/rarotonga'':1,''pacific/saipan'':1,''pacific/samoa'':1,''pacific/tahiti'':1,''pacific/tarawa'':1,''pacific/tongatapu'':1,''pacific/truk'':1,''pacific/wake'':1,''pacific/wallis'':1,''pacific/yap'':1,''poland'':1,''portugal'':1,''roc'':1,''rok'':1,''singapore'':1,''turkey'':1,''uct'':1,''us/alaska'':1,''us/aleutian'':1,''us/arizona'':1,''us/central'':1,''us/east-indiana'':1,''us/eastern'':1,''us/hawaii'':1,''us/indiana-starke'':1,''us/michigan'':1,''us/mountain'':1,''us/pacific'':1,''us/samoa'':1,''utc'':1,''universal'':1,''w-su'':1,''wet'':1,''zulu'':1}'
    served: true
    storage: true
    subresources:
      status: {}
