<?xml version="1.0" encoding="utf-8"?>
<testsuites name="desk" tests="2" failures="0" errors="0" time="[seconds]">
<testsuite name="cases" tests="2" failures="0" errors="0" skipped="0" time="[seconds]" timestamp="[time]" file="cases/desk.yaml">
<testcase name="judged" classname="cases.desk" time="[seconds]" />
<testcase name="simulated" classname="cases.desk" time="[seconds]" />
</testsuite>
</testsuites>
