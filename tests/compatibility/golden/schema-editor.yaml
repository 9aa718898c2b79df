$schema: http://json-schema.org/draft-07/schema#
allOf:
- if:
    properties:
      kind:
        const: ScheduleSet
    required:
    - kind
  then:
    additionalProperties: false
    properties:
      apiVersion:
        const: scheduleset.dev/v1alpha1
      kind: {}
      metadata:
        type: object
      spec:
        $ref: '#/definitions/ScheduleSet'
      status: {}
    required:
    - apiVersion
    - metadata
    - spec
- if:
    properties:
      kind:
        const: SchedulePause
    required:
    - kind
  then:
    additionalProperties: false
    properties:
      apiVersion:
        const: scheduleset.dev/v1alpha1
      kind: {}
      metadata:
        type: object
      spec:
        $ref: '#/definitions/SchedulePause'
      status: {}
    required:
    - apiVersion
    - metadata
    - spec
- if:
    properties:
      kind:
        const: ScheduleRun
    required:
    - kind
  then:
    additionalProperties: false
    properties:
      apiVersion:
        const: scheduleset.dev/v1alpha1
      kind: {}
      metadata:
        type: object
      spec:
        $ref: '#/definitions/ScheduleRun'
      status: {}
    required:
    - apiVersion
    - metadata
    - spec
- if:
    not:
      required:
      - kind
  then:
    $ref: '#/definitions/ScheduleSet'
definitions:
  SchedulePause:
    additionalProperties: false
    properties:
      aliases:
        items:
          maxLength: 64
          type:
          - string
        maxItems: 1000
        type:
        - array
        - 'null'
      allNamespaces:
        type:
        - boolean
        - 'null'
      by:
        maxLength: 256
        type:
        - string
        - 'null'
      catchUp:
        type:
        - boolean
        - 'null'
      dates:
        additionalProperties: false
        properties:
          days:
            items:
              maxLength: 20
              pattern: ^([12]\d{3}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])(T00:00:00Z)?)$
              type:
              - string
            maxItems: 1000
            type:
            - array
            - 'null'
          holidays:
            maxLength: 6
            pattern: ^([A-Za-z]{2}(-[A-Za-z0-9]{1,3})?)$
            type:
            - string
            - 'null'
          shift:
            enum:
            - Previous
            - Next
            type:
            - string
          timezone:
            maxLength: 64
            minLength: 1
            type:
            - string
          weekends:
            type:
            - boolean
            - 'null'
        required:
        - timezone
        type:
        - object
        - 'null'
      excludeAliases:
        items:
          maxLength: 64
          type:
          - string
        maxItems: 1000
        type:
        - array
        - 'null'
      from:
        maxLength: 40
        pattern: ^(\d{4}-\d\d-\d\d[Tt ]\d\d:\d\d(:\d\d(\.\d{1,9})?)?([Zz]| ?[+-]\d\d(:?\d\d)?))$
        type:
        - string
        - 'null'
      reason:
        maxLength: 1024
        type:
        - string
        - 'null'
      selector:
        additionalProperties: true
        properties:
          matchExpressions:
            items:
              additionalProperties: false
              properties:
                key:
                  type:
                  - string
                operator:
                  enum:
                  - In
                  - NotIn
                  - Exists
                  - DoesNotExist
                  type:
                  - string
                values:
                  items:
                    type:
                    - string
                  type:
                  - array
                  - 'null'
              required:
              - key
              - operator
              type:
              - object
            type:
            - array
          matchLabels:
            additionalProperties:
              type:
              - string
            type:
            - object
        type:
        - object
        - 'null'
      set:
        maxLength: 253
        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
        type:
        - string
        - 'null'
      until:
        maxLength: 40
        pattern: ^(\d{4}-\d\d-\d\d[Tt ]\d\d:\d\d(:\d\d(\.\d{1,9})?)?([Zz]| ?[+-]\d\d(:?\d\d)?))$
        type:
        - string
        - 'null'
      window:
        additionalProperties: false
        properties:
          cron:
            maxLength: 256
            pattern: ^(\s*(@\w+|\S+(\s+\S+){4,5})\s*)$
            type:
            - string
          duration:
            maxLength: 32
            pattern: ^((\d{1,3}w(\d{1,4}d)?|\d{1,4}d|\d{1,6}(\.\d+)?(ms|s|m|h))(\d{1,6}(\.\d+)?(ms|s|m|h))*)$
            type:
            - string
          timezone:
            maxLength: 64
            minLength: 1
            type:
            - string
        required:
        - cron
        - duration
        - timezone
        type:
        - object
        - 'null'
    type:
    - object
  ScheduleRun:
    additionalProperties: false
    properties:
      alias:
        maxLength: 42
        pattern: ^([a-z0-9_-]{6,42})$
        type:
        - string
      attempt:
        maximum: 10000
        minimum: 1
        type:
        - integer
        - 'null'
      by:
        maxLength: 256
        type:
        - string
        - 'null'
      dueTime:
        maxLength: 40
        pattern: ^(\d{4}-\d\d-\d\d[Tt ]\d\d:\d\d(:\d\d(\.\d{1,9})?)?([Zz]| ?[+-]\d\d(:?\d\d)?))$
        type:
        - string
        - 'null'
      force:
        type:
        - boolean
        - 'null'
      notAfter:
        maxLength: 40
        pattern: ^(\d{4}-\d\d-\d\d[Tt ]\d\d:\d\d(:\d\d(\.\d{1,9})?)?([Zz]| ?[+-]\d\d(:?\d\d)?))$
        type:
        - string
      reason:
        maxLength: 1024
        type:
        - string
        - 'null'
      set:
        maxLength: 253
        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
        type:
        - string
      skipSessionCheck:
        type:
        - boolean
        - 'null'
      trigger:
        enum:
        - manual
        - catch_up
        - retry
        - backfill
        - shift
        type:
        - string
    required:
    - set
    - alias
    - notAfter
    type:
    - object
  ScheduleSet:
    additionalProperties: false
    properties:
      acknowledgedOrphans:
        items:
          maxLength: 64
          type:
          - string
        maxItems: 5000
        type:
        - array
        - 'null'
      blob:
        maxLength: 129
        pattern: ^(([^/\s.][^/\s]{0,63}/)?[^/\s.][^/\s]{0,63})$
        type:
        - string
      defaults:
        additionalProperties: false
        properties:
          concurrency_policy:
            enum:
            - Allow
            - Forbid
            type:
            - string
          deadline:
            maxLength: 32
            pattern: ^((\d{1,3}w(\d{1,4}d)?|\d{1,4}d|\d{1,6}(\.\d+)?(ms|s|m|h))(\d{1,6}(\.\d+)?(ms|s|m|h))*)$
            type:
            - string
            - 'null'
          deadline_action:
            enum:
            - Report
            - Stop
            type:
            - string
          due_time_input:
            maxLength: 64
            pattern: ^(\S(.*\S)?)$
            type:
            - string
            - 'null'
          owner:
            maxLength: 63
            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$
            type:
            - string
            - 'null'
          pause_after_failures:
            maximum: 100
            minimum: 1
            type:
            - integer
            - 'null'
          retry:
            additionalProperties: false
            properties:
              backoff:
                maxLength: 32
                pattern: ^((\d{1,3}w(\d{1,4}d)?|\d{1,4}d|\d{1,6}(\.\d+)?(ms|s|m|h))(\d{1,6}(\.\d+)?(ms|s|m|h))*)$
                type:
                - string
                - 'null'
              limit:
                maximum: 10
                minimum: 0
                type:
                - integer
            required:
            - limit
            type:
            - object
            - 'null'
          severity:
            enum:
            - critical
            - warning
            - info
            type:
            - string
          target:
            additionalProperties: false
            properties:
              blob:
                maxLength: 129
                pattern: ^(([^/\s.][^/\s]{0,63}/)?[^/\s.][^/\s]{0,63})$
                type:
                - string
                - 'null'
              description:
                maxLength: 256
                type:
                - string
                - 'null'
              input_data:
                items: {}
                type:
                - array
                - 'null'
              revision:
                maxLength: 36
                pattern: ^([lL][aA][tT][eE][sS][tT]|[dD][eE][fF][aA][uU][lL][tT]|[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12})$
                type:
                - string
                - 'null'
              session:
                maxLength: 64
                pattern: ^(\S(.*\S)?)$
                type:
                - string
                - 'null'
              type:
                enum:
                - workflow
                type:
                - string
              workflow:
                maxLength: 64
                pattern: ^(\S(.*\S)?)$
                type:
                - string
                - 'null'
            type:
            - object
            - 'null'
          timezone:
            maxLength: 64
            minLength: 1
            type:
            - string
            - 'null'
        type:
        - object
        - 'null'
      interval:
        default: 1m
        maxLength: 32
        pattern: ^((\d{1,3}w(\d{1,4}d)?|\d{1,4}d|\d{1,6}(\.\d+)?(ms|s|m|h))(\d{1,6}(\.\d+)?(ms|s|m|h))*)$
        type:
        - string
        - 'null'
      mode:
        default: Enforce
        enum:
        - Enforce
        - Observe
        type:
        - string
      remoteDisable:
        enum:
        - Hold
        - Revert
        type:
        - string
      removalPolicy:
        enum:
        - Keep
        - Disable
        type:
        - string
      retimePolicy:
        enum:
        - Defer
        - Immediate
        type:
        - string
      revision:
        maxLength: 36
        pattern: ^([lL][aA][tT][eE][sS][tT]|[dD][eE][fF][aA][uU][lL][tT]|[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12})$
        type:
        - string
        - 'null'
      schedules:
        items:
          additionalProperties: false
          properties:
            alias:
              maxLength: 42
              pattern: ^([a-z0-9_-]{6,42})$
              type:
              - string
            at:
              maxLength: 5
              pattern: ^(([01]?\d|2[0-3]):[0-5]\d)$
              type:
              - string
              - 'null'
            cadence:
              maxLength: 12
              pattern: ^([dD][aA][iI][lL][yY]|[wW][eE][eE][kK][lL][yY]|[mM][oO][nN][tT][hH][lL][yY]|[hH][oO][uU][rR][lL][yY]|[mM][iI][nN][uU][tT][eE][lL][yY]|[eE][vV][eE][rR][yY]:\d{1,6})$
              type:
              - string
              - 'null'
            concurrency_policy:
              enum:
              - Allow
              - Forbid
              type:
              - string
            cron_expression:
              maxLength: 256
              pattern: ^(\s*(@\w+|\S+(\s+\S+){4,5})\s*)$
              type:
              - string
              - 'null'
            day_of_month:
              maximum: 31
              minimum: 1
              pattern: ^[Ll][Aa][Ss][Tt]$
              type:
              - integer
              - string
              - 'null'
            days:
              items:
                maxLength: 9
                pattern: ^(([mM][oO][nN]|[fF][rR][iI]|[sS][uU][nN])([dD][aA][yY])?|[tT][uU][eE]([sS][dD][aA][yY])?|[wW][eE][dD]([nN][eE][sS][dD][aA][yY])?|[tT][hH][uU]([rR][sS][dD][aA][yY])?|[sS][aA][tT]([uU][rR][dD][aA][yY])?)$
                type:
                - string
              maxItems: 7
              minItems: 1
              type:
              - array
              - 'null'
            deadline:
              maxLength: 32
              pattern: ^((\d{1,3}w(\d{1,4}d)?|\d{1,4}d|\d{1,6}(\.\d+)?(ms|s|m|h))(\d{1,6}(\.\d+)?(ms|s|m|h))*)$
              type:
              - string
              - 'null'
            deadline_action:
              enum:
              - Report
              - Stop
              type:
              - string
            description:
              maxLength: 256
              type:
              - string
              - 'null'
            due_time_input:
              maxLength: 64
              pattern: ^(\S(.*\S)?)$
              type:
              - string
              - 'null'
            enabled:
              type:
              - boolean
              - 'null'
            end_date:
              maxLength: 40
              pattern: ^([12]\d{3}-\d\d-\d\d([Tt ]\d\d:\d\d(:\d\d(\.\d{1,9})?)?([Zz]| ?[+-]\d\d(:?\d\d)?)?)?)$
              type:
              - string
              - 'null'
            every:
              maximum: 10080
              minimum: 1
              type:
              - integer
              - 'null'
            invocation_target:
              additionalProperties: false
              properties:
                input_data:
                  items: {}
                  type:
                  - array
                  - 'null'
                target:
                  additionalProperties: false
                  properties:
                    blob:
                      maxLength: 64
                      pattern: ^([^/\s.][^/\s]{0,63})$
                      type:
                      - string
                    org:
                      maxLength: 64
                      pattern: ^([^/\s.][^/\s]{0,63})$
                      type:
                      - string
                      - 'null'
                    revision:
                      maxLength: 36
                      pattern: ^([lL][aA][tT][eE][sS][tT]|[dD][eE][fF][aA][uU][lL][tT]|[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12})$
                      type:
                      - string
                      - 'null'
                    session:
                      maxLength: 64
                      pattern: ^(\S(.*\S)?)$
                      type:
                      - string
                  required:
                  - blob
                  - session
                  type:
                  - object
                workflow:
                  additionalProperties: false
                  properties:
                    blob:
                      maxLength: 64
                      pattern: ^([^/\s.][^/\s]{0,63})$
                      type:
                      - string
                      - 'null'
                    definition:
                      maxLength: 64
                      pattern: ^(\S(.*\S)?)$
                      type:
                      - string
                    org:
                      maxLength: 64
                      pattern: ^([^/\s.][^/\s]{0,63})$
                      type:
                      - string
                      - 'null'
                    revision:
                      maxLength: 36
                      pattern: ^([lL][aA][tT][eE][sS][tT]|[dD][eE][fF][aA][uU][lL][tT]|[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12})$
                      type:
                      - string
                      - 'null'
                  required:
                  - definition
                  type:
                  - object
              required:
              - target
              - workflow
              type:
              - object
              - 'null'
            invocation_target_type:
              enum:
              - workflow
              type:
              - string
            invocation_time:
              maxLength: 40
              pattern: ^([12]\d{3}-\d\d-\d\d[Tt ]\d\d:\d\d(:\d\d(\.\d{1,9})?)?([Zz]| ?[+-]\d\d(:?\d\d)?)?)$
              type:
              - string
              - 'null'
            owner:
              maxLength: 63
              pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$
              type:
              - string
              - 'null'
            pause_after_failures:
              maximum: 100
              minimum: 1
              type:
              - integer
              - 'null'
            repeat:
              enum:
              - recurring_cron
              - one_time
              type:
              - string
            replaces:
              maxLength: 42
              pattern: ^([a-z0-9_-]{6,42}|[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12})$
              type:
              - string
              - 'null'
            retry:
              additionalProperties: false
              properties:
                backoff:
                  maxLength: 32
                  pattern: ^((\d{1,3}w(\d{1,4}d)?|\d{1,4}d|\d{1,6}(\.\d+)?(ms|s|m|h))(\d{1,6}(\.\d+)?(ms|s|m|h))*)$
                  type:
                  - string
                  - 'null'
                limit:
                  maximum: 10
                  minimum: 0
                  type:
                  - integer
              required:
              - limit
              type:
              - object
              - 'null'
            severity:
              enum:
              - critical
              - warning
              - info
              type:
              - string
            start_date:
              maxLength: 40
              pattern: ^([12]\d{3}-\d\d-\d\d([Tt ]\d\d:\d\d(:\d\d(\.\d{1,9})?)?([Zz]| ?[+-]\d\d(:?\d\d)?)?)?)$
              type:
              - string
              - 'null'
            target:
              additionalProperties: false
              properties:
                blob:
                  maxLength: 129
                  pattern: ^(([^/\s.][^/\s]{0,63}/)?[^/\s.][^/\s]{0,63})$
                  type:
                  - string
                  - 'null'
                description:
                  maxLength: 256
                  type:
                  - string
                  - 'null'
                input_data:
                  items: {}
                  type:
                  - array
                  - 'null'
                revision:
                  maxLength: 36
                  pattern: ^([lL][aA][tT][eE][sS][tT]|[dD][eE][fF][aA][uU][lL][tT]|[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12})$
                  type:
                  - string
                  - 'null'
                session:
                  maxLength: 64
                  pattern: ^(\S(.*\S)?)$
                  type:
                  - string
                  - 'null'
                type:
                  enum:
                  - workflow
                  type:
                  - string
                workflow:
                  maxLength: 64
                  pattern: ^(\S(.*\S)?)$
                  type:
                  - string
                  - 'null'
              type:
              - object
              - 'null'
            timezone:
              maxLength: 64
              minLength: 1
              type:
              - string
              - 'null'
          required:
          - alias
          type:
          - object
        maxItems: 1000
        type:
        - array
      secretRef:
        additionalProperties: false
        properties:
          name:
            maxLength: 253
            pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
            type:
            - string
        required:
        - name
        type:
        - object
        - 'null'
      suspend:
        default: false
        type:
        - boolean
        - 'null'
      type:
        enum:
        - scheduler_blob_deployment
        type:
        - string
      version:
        maximum: 1
        minimum: 1
        pattern: ^1\.0$
        type:
        - integer
        - string
        - 'null'
    required:
    - blob
    - schedules
    type:
    - object
type: object
