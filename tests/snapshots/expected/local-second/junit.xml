<?xml version="1.0" encoding="utf-8"?>
<testsuites name="desk" tests="2" failures="1" errors="0" time="[seconds]">
<testsuite name="cases" tests="2" failures="1" errors="0" skipped="0" time="[seconds]" timestamp="[time]" file="cases/desk.yaml">
<testcase name="judged" classname="cases.desk" time="[seconds]"><failure type="failed_case" message="rubric score 0.25 is below 0.80: It does not answer the question.">at cases/desk.yaml:2: failed (draft 0/1)
rubric score 0.25 is below 0.80: It does not answer the question.
Says how long returns are open: 0.00, reason for c1
Is polite: 0.50, reason for c2
replay: gate run cases/desk.yaml::judged

1 user  │ Can I return a saddle?
1 agent │ No idea.</failure></testcase>
<testcase name="simulated" classname="cases.desk" time="[seconds]" />
</testsuite>
</testsuites>
