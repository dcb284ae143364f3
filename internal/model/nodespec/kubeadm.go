package nodespec

import (
	"github.com/installer/installer/internal/model/kubeadm"
	"github.com/installer/installer/internal/model/nodeconfig"
	"github.com/installer/installer/internal/model/stream"
)

// readKubeadmConfig takes a list of documents, one document, or the text of a kubeadm config file.
func readKubeadmConfig(r *reader, spec *Spec, v any) {
	const example = "[{kind: ClusterConfiguration, networking: {podSubnet: 10.244.0.0/16}}]"
	var documents []kubeadm.Document
	switch v := v.(type) {
	case string:
		for _, part := range stream.Split([]byte(v)) {
			if document, err := nodeconfig.ParseSettings(part.Text); part.Err != nil {
				r.mistake("at its line %d: %v", part.Line, part.Err)
			} else if err != nil {
				r.mistake("the document at its line %d is not a YAML mapping: %v", part.Line, err)
			} else if len(document) > 0 {
				documents = append(documents, document)
			}
		}
	case []any:
		for _, item := range v {
			documents = append(documents, r.mapping(item, example))
		}
	default:
		documents = append(documents, r.mapping(v, example))
	}
	for _, document := range documents {
		if err := kubeadm.CheckDocument(document); err != nil && document != nil {
			r.mistake("%v", err)
		}
	}
	spec.KubeadmDocuments = documents
}

func readIgnorePreflight(r *reader, spec *Spec, v any) {
	spec.IgnorePreflight = r.list(v, "[SystemVerification, NumCPU]")
}

// Kubeadm returns what kubeadm is to know of the host, as a node of that name.
func (s *Spec) Kubeadm(name, apiVersion, runtimeEndpoint string) kubeadm.Host {
	host := kubeadm.Host{
		APIVersion: apiVersion, Name: name, RuntimeEndpoint: runtimeEndpoint,
		IgnorePreflight: s.IgnorePreflight, Documents: s.KubeadmDocuments,
	}
	if len(s.IPs) > 0 {
		host.AdvertiseIP = s.IPs[0]
	}
	return host
}
