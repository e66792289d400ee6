"""Terminal, JUnit, Markdown and HTML. They show the Run and decide nothing."""
