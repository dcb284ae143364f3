<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="installer.run" tests="3" failures="1" errors="0" skipped="0" time="0" timestamp="2030-01-02T03:04:05">
    <testcase name="node1" classname="installer.run" time="0.000">
      <system-out>ok: Require a large disk&#xA;skipped: Pretend to upgrade&#xA;</system-out>
    </testcase>
    <testcase name="node2" classname="installer.run" time="0.000">
      <system-out>ok: Require a large disk&#xA;changed: Pretend to upgrade&#xA;</system-out>
    </testcase>
    <testcase name="node3" classname="installer.run" time="0.000">
      <failure message="10 GB is &lt; 50" type="task-failed">  task:  Require a large disk&#xA;  cause: 10 GB is &lt; 50&#xA;  next:  see the task at playbooks/site.yaml:6&#xA;</failure>
      <system-out>failed: Require a large disk&#xA;</system-out>
    </testcase>
  </testsuite>
</testsuites>
