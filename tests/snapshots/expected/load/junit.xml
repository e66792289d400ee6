<?xml version="1.0" encoding="utf-8"?>
<testsuites name="shop" tests="1" failures="1" errors="0" time="[seconds]">
<testsuite name="gate" tests="1" failures="1" errors="0" skipped="0" time="[seconds]" timestamp="[time]">
<testcase name="load" classname="gate" time="[seconds]"><failure type="load" message="under load, 1 of 8 requests failed (13%), over the limit of 1%: the agent answered 500: {&quot;message&quot;: &quot;boom&quot;}">under load, 1 of 8 requests failed (13%), over the limit of 1%: the agent answered 500: {"message": "boom"}</failure></testcase>
</testsuite>
</testsuites>
