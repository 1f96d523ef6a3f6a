<?xml version="1.0" encoding="UTF-8"?>
<testsuite name="[= name =]" tests="[= cases | length =]" failures="[= failures =]">
[% for case in cases %]
  <testcase classname="[= case.method =]" name="[= case.name =]">[% if case.faults %]<failure message="[= case.faults | join('; ') =]"/>[% endif %]</testcase>
[% endfor %]
</testsuite>
