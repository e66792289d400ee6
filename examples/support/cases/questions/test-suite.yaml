name: Questions
description: Answers that come from the notes.
tags: [notes]
