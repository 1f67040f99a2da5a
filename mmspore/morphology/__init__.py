"""From maps and pixels to tubes, and how blurred a field is."""
