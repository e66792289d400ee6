name: Orders
description: Looking up, refunding and handing off.
tags: [orders]
