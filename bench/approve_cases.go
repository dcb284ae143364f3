//go:build lab

package main

import (
	"context"
	"fmt"
	"log"
	"time"

	certsv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certsclient "k8s.io/client-go/kubernetes/typed/certificates/v1"

	"github.com/installer/installer/internal/testkit/csrtest"
)

// apiWorkers is how many requests the benchmark has in flight.
const apiWorkers = 32

// simulatedAddress is never dialled.
func simulatedAddress(i int) string { return fmt.Sprintf("10.200.%d.%d", i/250, 1+i%250) }

// requestCertificates simulates kubelets: each asks, as its own node, for a serving certificate.
func (b *bench) requestCertificates(count int, prefix string) {
	client := must(certsclient.NewForConfig(b.config)).RESTClient()
	each(count, apiWorkers, func(i int) {
		name := prefix + hostName(i)
		request := csrtest.Serving(name, csrtest.SANs(name, simulatedAddress(i)))
		request.Name = name
		check(client.Post().Resource("certificatesigningrequests").
			SetHeader("Impersonate-User", "system:node:"+name).
			SetHeader("Impersonate-Group", "system:nodes", "system:authenticated").
			Body(request).Do(context.Background()).Error())
	})
}

func (b *bench) eachCSR(work func(*certsv1.CertificateSigningRequest) error) {
	list := must(b.csrs.List(context.Background(), metav1.ListOptions{}))
	each(len(list.Items), apiWorkers, func(i int) { check(work(&list.Items[i])) })
}

func (b *bench) deleteCSRs() {
	b.eachCSR(func(request *certsv1.CertificateSigningRequest) error {
		return b.csrs.Delete(context.Background(), request.Name, metav1.DeleteOptions{})
	})
}

// approveUnseen approves a request with no check at all.
func (b *bench) approveUnseen(request *certsv1.CertificateSigningRequest) error {
	request.Status.Conditions = []certsv1.CertificateSigningRequestCondition{
		{Type: certsv1.CertificateApproved, Status: corev1.ConditionTrue},
	}
	_, err := b.csrs.UpdateApproval(context.Background(), request.Name, request, metav1.UpdateOptions{})
	return err
}

// pending leaves count new requests as the cluster's only ones. await returns once all are approved.
func (b *bench) pending(count int) (await func()) {
	b.deleteCSRs()
	b.requestCertificates(count, "")
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	version := must(b.csrs.List(ctx, metav1.ListOptions{Limit: 1})).ResourceVersion
	events := must(b.csrs.Watch(ctx, metav1.ListOptions{ResourceVersion: version})).ResultChan()
	seen, over := map[string]bool{}, make(chan struct{})
	go func() {
		defer close(over)
		defer cancel()
		for event := range events {
			request, ok := event.Object.(*certsv1.CertificateSigningRequest)
			if ok && len(request.Status.Conditions) > 0 && request.Spec.Username == "system:node:"+request.Name {
				if seen[request.Name] = true; len(seen) == count {
					return
				}
			}
		}
		log.Fatalf("the watch ended after %d requests of %d", len(seen), count)
	}()
	return func() { <-over }
}

// approve stops the clock at the last approval. The cluster signs far more slowly, and with no
// Nodes installer would wait on.
func (b *bench) approve(count int) {
	count = b.size(count)
	b.blankHosts(0)
	inventory := b.inventory(count, simulatedAddress)
	b.race(fmt.Sprintf("approve %d simulated nodes", count),
		entry(floor, func() sample {
			await := b.pending(count)
			return timed(func() {
				b.eachCSR(b.approveUnseen)
				await()
			})
		}),
		entry(installer, func() sample {
			await := b.pending(count)
			p := b.start(b.binary, "approve", "-i", inventory)
			wall := timed(await).wall
			p.interrupt()
			s, _ := p.wait(130)
			s.wall = wall
			return s
		}),
		entry(ansible, func() sample {
			await := b.pending(count)
			defer await()
			return b.play(true, "ansible-playbook", "-i", "localhost,", "bench/playbooks/approve.yaml")
		}))
}
