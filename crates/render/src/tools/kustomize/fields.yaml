# The fields of a kustomization file. `documents/shape.rs` explains the words.

parts:
  - &texts {"*": text}
  - &options {labels: *texts, annotations: *texts, disableNameSuffixHash: flag, immutable: flag}
  - &generator {name, namespace, behavior, literals: [text], files: [text], envs: [text], env, options: *options}
  - &patches
    - path:
      patch:
      options: any
      target: {group, version, kind, namespace, name, labelSelector, annotationSelector}
  - &images [{name, newName, newTag, tagSuffix, digest}]

kustomization:
  apiVersion:
  kind:
  metadata: {name, namespace, labels: *texts, annotations: *texts}
  resources: [text]
  bases: [text]
  components: [text]
  namespace:
  namePrefix:
  nameSuffix:
  commonLabels: *texts
  commonAnnotations: *texts
  labels: [{pairs: *texts, includeSelectors: flag, includeTemplates: flag, fields: any}]
  images: *images
  imageTags: *images
  replicas: [{name, count: number}]
  patches: *patches
  patchesJson6902: *patches
  patchesStrategicMerge: [text]
  replacements: any
  vars: any
  configMapGenerator: [*generator]
  secretGenerator: [{<<: *generator, type}]
  generatorOptions: *options
  generators: [text]
  transformers: [text]
  validators: [text]
  configurations: [text]
  crds: [text]
  openapi: *texts
  helmCharts: any
  helmGlobals: any
  helmChartInflationGenerator: any
  sortOptions: any
  buildMetadata: [text]
