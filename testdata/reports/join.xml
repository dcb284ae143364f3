<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="installer.join" tests="3" failures="1" errors="0" skipped="1" time="4.2" timestamp="2030-01-02T03:04:05">
    <testcase name="node1" classname="installer.join" time="0.500">
      <system-out>changed: Write the kubelet&#39;s config&#xA;would-approve: serving CSR csr-1: its addresses are the host&#39;s&#xA;</system-out>
    </testcase>
    <testcase name="node2" classname="installer.join" time="3.000">
      <failure message="the serving CSR was refused" type="csr-refused">  task:  Wait for the node&#xA;  cause: the serving CSR was refused&#xA;  seen:  address: 10.9.9.9&#xA;  next:  Add the address to node_extra_sans.&#xA;</failure>
      <system-out>failed: Wait for the node&#xA;refused: serving CSR csr-2: 10.9.9.9 is not the host&#39;s&#xA;</system-out>
    </testcase>
    <testcase name="node3" classname="installer.join" time="0.000">
      <skipped message="cordoned"></skipped>
    </testcase>
    <system-err>hosts.yaml:9: &#34;spare&#34; matches no host</system-err>
  </testsuite>
</testsuites>
