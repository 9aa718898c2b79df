apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: billing-staging
resources:
  - ../../base
patches:
  - path: billing-ops.yaml
