<?xml version="1.0" encoding="utf-8"?>
<testsuites name="shop" tests="6" failures="1" errors="0" time="[seconds]">
<testsuite name="orders" tests="2" failures="1" errors="0" skipped="0" time="[seconds]" timestamp="[time]" file="cases/orders/orders.yaml">
<testcase name="refund needs a look at the order" classname="cases.orders.orders" time="[seconds]"><failure type="regression" message="called `refund` before `find_order`">at cases/orders/orders.yaml:2: regressed (draft 0/12, main 11/11)
called `refund` before `find_order`
First difference, in turn 2: The draft did not call `find_order`, and main did
replay: gate run --base [base commit, short] 'cases/orders/orders.yaml::refund needs a look at the order'

1 user  │ I want my money back
1 agent │ What is the order number?
2 user  │ It is A-1
2 tool  │ refund({"id": "A-1"}) → done
2 agent │ Refunded at once.</failure></testcase>
<testcase name="order status" classname="cases.orders.orders" time="[seconds]" />
</testsuite>
<testsuite name="questions" tests="4" failures="0" errors="0" skipped="1" time="[seconds]" timestamp="[time]" file="cases/questions/questions.yaml">
<testcase name="opening hours" classname="cases.questions.questions" time="[seconds]" />
<testcase name="prices &lt;in&gt; euros &amp; cents" classname="cases.questions.questions" time="[seconds]"><skipped type="skipped" message="still failing, and does not block: did not say &quot;euros&quot;">at cases/questions/questions.yaml:7: still failing (draft 0/1, main 0/2)
turn 1: did not say "euros"
replay: gate run --base [base commit, short] 'cases/questions/questions.yaml::prices &lt;in&gt; euros &amp; cents'

1 user  │ What is a service?
1 agent │ Ask &lt;b&gt;Zoë&lt;/b&gt; &amp; "the team" | it's `cheap`.
        │ &lt;/script&gt; *Really*.</skipped></testcase>
<testcase name="delivery" classname="cases.questions.questions" time="[seconds]" />
<testcase name="greeting" classname="cases.questions.questions" time="[seconds]" />
</testsuite>
</testsuites>
