{{/* Fails unless the first of a list has each of the keys that follow, one within the other. */}}
{{- define "has" }}
{{- $at := first . }}
{{- range $wanted := rest . }}
{{- if kindIs "map" $at }}
{{- $found := false }}
{{- range $key, $value := $at }}{{ if eq $key $wanted }}{{ $found = true }}{{ $at = $value }}{{ end }}{{ end }}
{{- if not $found }}{{ fail (printf "no parameter `%s`" (join "." (rest $))) }}{{ end }}
{{- end }}
{{- end }}yes
{{- end }}

{{- define "normalize" }}
{{- regexReplaceAll "[^-a-z0-9.]" (lower .) "-" | trunc 253 | trimAll "-." }}
{{- end }}

{{/* A length, or 0 for any, and a text. It is cut at the end of a word if it can be. */}}
{{- define "slug" }}
{{- $length := first . }}
{{- $slug := regexReplaceAll "[^a-z0-9_]+" (last .) "-" | trimAll "-_" }}
{{- if and $length (gt (len $slug) $length) }}
{{- regexReplaceAll "-[^-]*$" (trunc (add1 $length | int) $slug) "" | trunc $length }}
{{- else }}{{ $slug }}{{ end }}
{{- end }}

{{/* Perhaps a length, then perhaps whether to cut at a word, and last the text. */}}
{{- define "argocd-slugify" }}
{{- $length := ternary (first .) 50 (gt (len .) 1) }}
{{- $name := include "normalize" (last .) }}
{{- if or (lt (len .) 3) (index . 1) }}{{ include "slug" (list $length $name) }}
{{- else }}{{ include "slug" (list 0 (trunc $length $name)) }}{{ end }}
{{- end }}

{{- define "operator-slugify" }}
{{- include "slug" (list 63 (regexReplaceAll "[\"'’]" (lower .) "" | replace "&" "and" | replace "@" "at")) }}
{{- end }}
