"""What a frozen app needs beyond the imports that PyInstaller can see."""

from PyInstaller.utils.hooks import collect_data_files, collect_dynamic_libs, copy_metadata

from llamarunner._host.helpers import HELPERS

hiddenimports = [*HELPERS.values(), "llamarunner._options.schemas"]
datas = [
    *copy_metadata("llamarunner"),
    *collect_data_files("llamarunner", excludes=["engine-converter", "ggml"]),
    # It is read for the names of the architectures that llama.cpp knows.
    *collect_data_files("llamarunner", True, includes=["engine-converter/conversion/__init__.py"]),
]
binaries = collect_dynamic_libs("llamarunner")
