{{/* What the workloads share. It is in flow style, so it fits at any depth. */}}

{{define "needs-inventory" -}}
#   kubectl -n {{.Namespace}} create configmap installer-inventory --from-file=hosts.yaml
{{- end}}

{{define "pod-security" -}}
{runAsNonRoot: true, runAsUser: {{.User}}, runAsGroup: {{.User}}, fsGroup: {{.User}},{{" " -}}
  seccompProfile: {type: RuntimeDefault}}
{{- end}}

{{define "container-security" -}}
{allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
{{- end}}

{{/* A cluster may have no worker until this pod has run. */}}
{{define "tolerations" -}}
[{key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}]
{{- end}}

{{define "resources" -}}
{requests: {cpu: 20m, memory: 64Mi}}
{{- end}}
