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

	"github.com/installer/installer/internal/csr/csrtest"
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
			SetHeader("Impersonate-User", "system:node:"+name).SetHeader("Impersonate-Group", "system:nodes", "system:authenticated").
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
	request.Status.Conditions = []certsv1.CertificateSigningRequestCondition{{Type: certsv1.CertificateApproved, Status: corev1.ConditionTrue}}
	_, err := b.csrs.UpdateApproval(context.Background(), request.Name, request, metav1.UpdateOptions{})
	return err
}

// pending leaves count new requests as the cluster's only ones. await returns once done holds for them all.
func (b *bench) pending(count int, done func(certsv1.CertificateSigningRequestStatus) bool) (await func()) {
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
			if request, ok := event.Object.(*certsv1.CertificateSigningRequest); ok && done(request.Status) && request.Spec.Username == "system:node:"+request.Name {
				if seen[request.Name] = true; len(seen) == count {
					return
				}
			}
		}
		log.Fatalf("the watch ended after %d requests of %d", len(seen), count)
	}()
	return func() { <-over }
}

// approve stops the clock at the last approval. The cluster signs far more slowly; issue waits for that.
func (b *bench) approve(count int) {
	count = b.size(count)
	b.blankHosts(0)
	inventory := b.inventory(count, simulatedAddress)
	approved := func(status certsv1.CertificateSigningRequestStatus) bool { return len(status.Conditions) > 0 }
	b.race(fmt.Sprintf("approve %d simulated nodes", count),
		entry(floor, b.rawAPI(count, approved)),
		entry(installer, func() sample {
			await := b.pending(count, approved)
			p := b.start(b.binary, "approve", "-i", inventory)
			wall := timed(await).wall
			p.interrupt()
			s, _ := p.wait(130)
			s.wall = wall
			return s
		}),
		entry(ansible, func() sample {
			await := b.pending(count, approved)
			defer await()
			return b.play(true, "ansible-playbook", "-i", "localhost,", "bench/playbooks/approve.yaml")
		}))
}

func (b *bench) issue(count int) {
	count = b.size(count)
	b.blankHosts(0)
	inventory := b.inventory(count, simulatedAddress)
	issued := func(status certsv1.CertificateSigningRequestStatus) bool { return len(status.Certificate) > 0 }
	b.race(fmt.Sprintf("approve %d simulated nodes, and wait for their certificates", count),
		entry(floor, b.rawAPI(count, issued)),
		entry(installer, func() sample {
			await := b.pending(count, issued)
			defer await()
			return b.measure(b.binary, "approve", "-i", inventory)
		}))
}

func (b *bench) rawAPI(count int, done func(certsv1.CertificateSigningRequestStatus) bool) func() sample {
	return func() sample {
		await := b.pending(count, done)
		return timed(func() {
			b.eachCSR(b.approveUnseen)
			await()
		})
	}
}
