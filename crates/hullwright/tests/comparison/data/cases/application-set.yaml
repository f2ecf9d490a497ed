# The fields of an ApplicationSet, and the generators that need no live service.
controllers: [argocd]
base:
  entry/namespace.yaml: {like: namespace}
  entry/set.yaml: {like: set}
  envs/a/claim.yaml: {like: claim, metadata: {name: a}}
  envs/b/claim.yaml: {like: claim, metadata: {name: b}}
  envs/c/claim.yaml: {like: claim, metadata: {name: c}}
cases:
  element-added: {after: {entry/set.yaml: {spec: {generators: [{list: {elements: [{env: a}, {env: b}, {env: c}]}}]}}}}
  element-removed: {after: &fewer {entry/set.yaml: {spec: {generators: [{list: {elements: [{env: a}]}}]}}}}
  preserve-resources: {before: &preserved {entry/set.yaml: {spec: {syncPolicy: {preserveResourcesOnDeletion: true}}}}, after: *fewer}
  create-only: {before: {entry/set.yaml: {spec: {syncPolicy: {applicationsSync: create-only}}}}, after: *fewer}
  create-update: {before: {entry/set.yaml: {spec: {syncPolicy: {applicationsSync: create-update}}}}, after: *fewer}
  create-delete: {before: {entry/set.yaml: {spec: {syncPolicy: {applicationsSync: create-delete}}}}, after: *fewer}
  removed: {after: {entry/set.yaml: null}}
  removed-preserving-resources: {before: *preserved, after: {entry/set.yaml: null}}
  two-of-one-name: {after: {entry/set.yaml: {spec: {generators: [{list: {elements: [{env: a}, {env: b}, {env: b}]}}]}}}}

  selector: {after: {entry/set.yaml: {spec: {generators: [{list: {elements: [{env: a}, {env: b}]}, selector: {matchLabels: {env: a}}}]}}}}
  elements-as-yaml: {first: true, before: {entry/set.yaml: {spec: {generators: [{list: {elements: [{env: a}], elementsYaml: "[{env: c}]"}}]}}}}
  template-of-a-generator:
    first: true
    before:
      entry/set.yaml:
        spec:
          generators:
            - list:
                elements: [{env: a}]
                template: {metadata: {}, spec: {project: default, destination: {}, source: {repoURL: "", path: CASE/envs/c}}}
  go-template:
    first: true
    before:
      entry/set.yaml:
        spec: &go
          goTemplate: true
          template: {metadata: {name: "CASE-{{ .env }}"}, spec: {source: {path: "CASE/envs/{{ lower .env }}"}}}
  go-template-missing-key:
    before: {entry/set.yaml: {spec: {<<: *go, goTemplateOptions: [missingkey=error]}}}
    after: {entry/set.yaml: {spec: {template: {metadata: {labels: {team: "{{ .team }}"}}}}}}
  template-patch:
    before: {entry/set.yaml: {spec: *go}}
    after: {entry/set.yaml: {spec: {templatePatch: 'spec: {source: {path: CASE/envs/{{ if eq .env "b" }}c{{ else }}a{{ end }} } }'}}}
  template-patch-in-braces:
    before: {entry/set.yaml: {spec: *go}}
    after: {entry/set.yaml: {spec: {templatePatch: '{{ if eq .env "b" }}{spec: {source: {path: CASE/envs/c}}}{{ else }}{}{{ end }}'}}}

  git-directories:
    before: &folders
      entry/set.yaml:
        spec:
          generators: [{git: {repoURL: &here "https://git.example.com/lab.git", revision: main, directories: [{path: CASE/envs/*}]}}]
          template: {metadata: {name: "CASE-{{path.basename}}"}, spec: {source: {path: "{{path}}"}}}
    after: {envs/d/claim.yaml: {like: claim, metadata: {name: d}}}
  git-directory-excluded:
    before: *folders
    after:
      entry/set.yaml:
        spec: {generators: [{git: {repoURL: *here, revision: main, directories: [{path: CASE/envs/*}, {path: CASE/envs/b, exclude: true}]}}]}
  git-files:
    before:
      settings/first.yaml: {env: a}
      settings/second.yaml: {env: b}
      entry/set.yaml: {spec: {generators: [{git: {repoURL: *here, revision: main, files: [{path: CASE/settings/*.yaml}]}}]}}
    after: {settings/second.yaml: {env: c}}
  git-path-prefix-and-values:
    first: true
    before:
      entry/set.yaml:
        spec:
          generators: [{git: {repoURL: *here, revision: main, directories: [{path: CASE/envs/a}], pathParamPrefix: own, values: {env: "{{own.path.basename}}"}}}]
          template: {metadata: {name: "CASE-{{values.env}}"}, spec: {source: {path: "{{own.path}}"}}}
  clusters:
    first: true
    before:
      entry/set.yaml:
        spec:
          generators: [{clusters: {values: {env: a}}}]
          template: {metadata: {name: "CASE-{{name}}"}, spec: {source: {path: "CASE/envs/{{values.env}}"}, destination: {server: "{{server}}"}}}
  matrix:
    first: true
    before:
      entry/set.yaml:
        spec:
          generators: [{matrix: {generators: [{list: {elements: [{env: a}, {env: b}]}}, {list: {elements: [{tier: x}]}}]}}]
          template: {metadata: {name: "CASE-{{env}}-{{tier}}"}}
  merge:
    first: true
    before:
      entry/set.yaml:
        spec:
          generators:
            - merge:
                mergeKeys: [env]
                generators: [{list: {elements: [{env: a, folder: a}, {env: b, folder: b}]}}, {list: {elements: [{env: b, folder: c}, {env: d, folder: d}]}}]
          template: {spec: {source: {path: "CASE/envs/{{folder}}"}}}
