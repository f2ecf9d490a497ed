<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="hullwright check" tests="3" skipped="1" failures="1" errors="0">
    <testsuite name="default" tests="2" skipped="1" errors="0" failures="1">
        <testcase name="workload/app" classname="default">
            <failure message="the API server refuses Service/web: metadata.labels: Invalid value: &quot;&lt;b&gt;```\x1b[2J&amp;&quot;: a valid label must be an empty string or consist of alphanumeric characters, &apos;-&apos;, &apos;_&apos; or &apos;.&apos;, and must start and end with an alphanumeric character (e.g. &apos;MyValue&apos;,  or &apos;my_value&apos;,  or &apos;12345&apos;, regex used for validation is &apos;(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])?&apos;)">my app/all.yaml:7: [refused] the API server refuses Service/web: metadata.labels: Invalid value: &quot;&lt;b&gt;```\x1b[2J&amp;&quot;: a valid label must be an empty string or consist of alphanumeric characters, &apos;-&apos;, &apos;_&apos; or &apos;.&apos;, and must start and end with an alphanumeric character (e.g. &apos;MyValue&apos;,  or &apos;my_value&apos;,  or &apos;12345&apos;, regex used for validation is &apos;(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])?&apos;)
In workload/app.
Help: correct it as the message says; `hullwright -C after render` shows what is sent</failure>
        </testcase>
        <testcase name="Queue/orders of workload/app" classname="default">
            <skipped message="no unit defines Queue in lab.example/v1; the base does without it too, so it may come from elsewhere"></skipped>
        </testcase>
    </testsuite>
    <testsuite name="project" tests="1" skipped="0" errors="0" failures="0">
        <testcase name="files" classname="project"/>
        <system-out>1 unit checked on Kubernetes 1.34.3 against before, 0 unchanged. Not checked: 0 units and 1 object.
The cluster holds what the base renders, and nobody has changed it by hand.
The cluster runs Kubernetes 1.34.3. Name its version with `kubernetes.version` or --kubernetes-version.</system-out>
    </testsuite>
</testsuites>
