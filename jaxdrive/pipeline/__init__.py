"""The public function behind each command. The package `jaxdrive` exports them."""
