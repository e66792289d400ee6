"""The terminal, JUnit, Markdown and HTML reports. They present a Run and decide nothing."""
