<?xml version="1.0" encoding="utf-8"?>
<testsuites name="shop" tests="2" failures="1" errors="0" time="[seconds]">
<testsuite name="cases" tests="2" failures="1" errors="0" skipped="0" time="[seconds]" timestamp="[time]" file="cases/shop.yaml">
<properties><property name="langfuse" value="http://127.0.0.1:[port]/project/project-1/experiments/results?baseline=[baseline experiment]&amp;c=[draft experiment]&amp;itemVisibility=all" /></properties>
<testcase name="greets" classname="cases.shop" time="[seconds]" />
<testcase name="refunds" classname="cases.shop" time="[seconds]"><failure type="regression" message="did not say &quot;refund&quot;">at cases/shop.yaml:4: regressed (draft 0/12, main 11/11)
turn 1: did not say "refund"
First difference, in turn 1: The reply differs
- refund
+ no
trace: http://127.0.0.1:[port]/project/project-1/traces/[trace id]
comparison: http://127.0.0.1:[port]/project/project-1/experiments/results?baseline=[baseline experiment]&amp;c=[draft experiment]&amp;itemVisibility=all
replay: gate run --base [base commit] cases/shop.yaml::refunds

1 user  │ refund
1 agent │ no</failure></testcase>
</testsuite>
</testsuites>
