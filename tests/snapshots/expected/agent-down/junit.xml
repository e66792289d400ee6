<?xml version="1.0" encoding="utf-8"?>
<testsuites name="shop" tests="8" failures="0" errors="8" time="[seconds]">
<testsuite name="cases" tests="8" failures="0" errors="8" skipped="0" time="[seconds]" timestamp="[time]" file="cases/all.yaml">
<testcase name="case 1" classname="cases.all" time="[seconds]"><error type="error" message="cannot connect to http://127.0.0.1:[port] (connection refused); check that the agent is running there">at cases/all.yaml:2: error (draft 0/1)
cannot connect to http://127.0.0.1:[port] (connection refused); check that the agent is running there
replay: gate run 'cases/all.yaml::case 1'

1 user  │ case 1</error></testcase>
<testcase name="case 2" classname="cases.all" time="[seconds]"><error type="error" message="cannot connect to http://127.0.0.1:[port] (connection refused); check that the agent is running there">at cases/all.yaml:7: error (draft 0/1)
cannot connect to http://127.0.0.1:[port] (connection refused); check that the agent is running there
replay: gate run 'cases/all.yaml::case 2'

1 user  │ case 2</error></testcase>
<testcase name="case 3" classname="cases.all" time="[seconds]"><error type="error" message="cannot connect to http://127.0.0.1:[port] (connection refused); check that the agent is running there">at cases/all.yaml:12: error (draft 0/1)
cannot connect to http://127.0.0.1:[port] (connection refused); check that the agent is running there
replay: gate run 'cases/all.yaml::case 3'

1 user  │ case 3</error></testcase>
<testcase name="case 4" classname="cases.all" time="[seconds]"><error type="error" message="cannot connect to http://127.0.0.1:[port] (connection refused); check that the agent is running there">at cases/all.yaml:17: error (draft 0/1)
cannot connect to http://127.0.0.1:[port] (connection refused); check that the agent is running there
replay: gate run 'cases/all.yaml::case 4'

1 user  │ case 4</error></testcase>
<testcase name="case 5" classname="cases.all" time="[seconds]"><error type="error" message="cannot connect to http://127.0.0.1:[port] (connection refused); check that the agent is running there">at cases/all.yaml:22: error (draft 0/1)
cannot connect to http://127.0.0.1:[port] (connection refused); check that the agent is running there
replay: gate run 'cases/all.yaml::case 5'

1 user  │ case 5</error></testcase>
<testcase name="case 6" classname="cases.all" time="[seconds]"><error type="error" message="cannot connect to http://127.0.0.1:[port] (connection refused); check that the agent is running there">at cases/all.yaml:27: error (draft 0/1)
cannot connect to http://127.0.0.1:[port] (connection refused); check that the agent is running there
replay: gate run 'cases/all.yaml::case 6'

1 user  │ case 6</error></testcase>
<testcase name="case 7" classname="cases.all" time="[seconds]"><error type="error" message="cannot connect to http://127.0.0.1:[port] (connection refused); check that the agent is running there">at cases/all.yaml:32: error (draft 0/1)
cannot connect to http://127.0.0.1:[port] (connection refused); check that the agent is running there
replay: gate run 'cases/all.yaml::case 7'

1 user  │ case 7</error></testcase>
<testcase name="case 8" classname="cases.all" time="[seconds]"><error type="error" message="cannot connect to http://127.0.0.1:[port] (connection refused); check that the agent is running there">at cases/all.yaml:37: error (draft 0/1)
cannot connect to http://127.0.0.1:[port] (connection refused); check that the agent is running there
replay: gate run 'cases/all.yaml::case 8'

1 user  │ case 8</error></testcase>
</testsuite>
</testsuites>
