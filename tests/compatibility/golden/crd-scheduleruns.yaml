apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/compare-options: IgnoreExtraneous
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: scheduleruns.scheduleset.dev
spec:
  group: scheduleset.dev
  names:
    kind: ScheduleRun
    plural: scheduleruns
    shortNames:
    - srun
    singular: schedulerun
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.set
      name: Set
      priority: 0
      type: string
    - jsonPath: .spec.alias
      name: Alias
      priority: 0
      type: string
    - jsonPath: .status.phase
      name: Phase
      priority: 0
      type: string
    - jsonPath: .spec.by
      name: By
      priority: 0
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      priority: 0
      type: date
    - jsonPath: .spec.reason
      name: Reason
      priority: 0
      type: string
    - jsonPath: .spec.trigger
      name: Trigger
      priority: 1
      type: string
    - jsonPath: .spec.dueTime
      name: Due
      priority: 1
      type: string
    - jsonPath: .status.executionId
      name: Execution
      priority: 1
      type: string
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        properties:
          spec:
            properties:
              alias:
                maxLength: 42
                pattern: ^([a-z0-9_-]{6,42})$
                type: string
              attempt:
                maximum: 10000
                minimum: 1
                nullable: true
                type: integer
              by:
                maxLength: 256
                nullable: true
                type: string
              dueTime:
                maxLength: 40
                nullable: true
                pattern: ^(\d{4}-\d\d-\d\d[Tt ]\d\d:\d\d(:\d\d(\.\d{1,9})?)?([Zz]| ?[+-]\d\d(:?\d\d)?))$
                type: string
                x-kubernetes-validations:
                - rule: 'timestamp(self.substring(0, 10) + ''T'' + self.substring(11, 16) + (self.substring(16).find(''^[:.0-9]*'') == '''' ? '':00'' : self.substring(16).find(''^[:.0-9]*'')) + (self.find(''[+-][0-9]{2}(:?[0-9]{2})?$'') == '''' ? ''Z'' : self.find(''[+-][0-9]{2}(:?[0-9]{2})?$'').substring(0, 3) + '':'' + (self.find(''[+-][0-9]{2}(:?[0-9]{2})?$'').replace('':'', '''') + ''00'').substring(3, 5))).getFullYear() > 0'
              force:
                nullable: true
                type: boolean
              notAfter:
                maxLength: 40
                pattern: ^(\d{4}-\d\d-\d\d[Tt ]\d\d:\d\d(:\d\d(\.\d{1,9})?)?([Zz]| ?[+-]\d\d(:?\d\d)?))$
                type: string
                x-kubernetes-validations:
                - rule: 'timestamp(self.substring(0, 10) + ''T'' + self.substring(11, 16) + (self.substring(16).find(''^[:.0-9]*'') == '''' ? '':00'' : self.substring(16).find(''^[:.0-9]*'')) + (self.find(''[+-][0-9]{2}(:?[0-9]{2})?$'') == '''' ? ''Z'' : self.find(''[+-][0-9]{2}(:?[0-9]{2})?$'').substring(0, 3) + '':'' + (self.find(''[+-][0-9]{2}(:?[0-9]{2})?$'').replace('':'', '''') + ''00'').substring(3, 5))).getFullYear() > 0'
              reason:
                maxLength: 1024
                nullable: true
                type: string
              set:
                maxLength: 253
                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
                type: string
              skipSessionCheck:
                nullable: true
                type: boolean
              trigger:
                enum:
                - manual
                - catch_up
                - retry
                - backfill
                - shift
                type: string
            required:
            - set
            - alias
            - notAfter
            type: object
            x-kubernetes-validations:
            - rule: has(self.dueTime) == (has(self.trigger) && self.trigger != 'manual')
            - rule: self == oldSelf
          status:
            default:
              observedGeneration: -1
              phase: Pending
            properties:
              attempt:
                type: string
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
              executionId:
                type: string
              finishedAt:
                format: date-time
                type: string
              message:
                type: string
              observedGeneration:
                type: integer
              phase:
                type: string
              precedingStarts:
                items:
                  properties:
                    attempt:
                      type: string
                    executionId:
                      type: string
                    revisionId:
                      type: string
                    sessionId:
                      type: string
                    url:
                      type: string
                  required:
                  - attempt
                  type: object
                type: array
              reason:
                type: string
              resultPending:
                type: boolean
              revisionId:
                type: string
              sessionId:
                type: string
              startedAt:
                format: date-time
                type: string
              stopRequested:
                type: boolean
              url:
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
