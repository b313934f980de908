"""The support code, for a compiler that has to write libraries of either architecture."""

_COMMAND = """
sources=$$(for file in $(SRCS); do case $$file in *.cc) echo "-include $$file";; esac; done)
clang-22 {flags} -std=c++20 -O2 -fPIC -fvisibility=hidden -fno-exceptions -fno-rtti \\
  -fno-stack-protector -fno-addrsig -ffreestanding -nostdlibinc -nostdinc++ \\
  -Wall -Wextra -Werror -Wno-missing-field-initializers \\
  -iquote . -isystem {package}/freestanding $$sources -c -xc++ /dev/null -o $@.o
od -An -v -tu1 $@.o | sed 's/[0-9]\\+/&,/g' >$@
rm $@.o
"""

def embedded_object(name, srcs, flags):
    """Writes NAME.inc: the bytes of one object file of `srcs`, built with no system headers."""
    native.genrule(
        name = name,
        srcs = srcs,
        outs = [name + ".inc"],
        cmd = _COMMAND.format(flags = flags, package = native.package_name()),
    )
