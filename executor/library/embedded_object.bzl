"""The support code, for a compiler that has to write libraries of either architecture."""

# Its loops are short, so to unroll or vectorise them would only make every library larger.
_COMPILE = """
sources=$$(for file in $(SRCS); do case $$file in *.cc) echo "-include $$file";; esac; done)
clang-22 {flags} -std=c++20 -O2 -fPIC -fvisibility=hidden -fno-exceptions -fno-rtti \\
  -fno-stack-protector -fno-addrsig -ffreestanding -nostdlibinc -nostdinc++ \\
  -fno-unroll-loops -fno-vectorize -fno-slp-vectorize \\
  -Wall -Wextra -Werror -Wno-missing-field-initializers \\
  -iquote . -isystem {package}/freestanding $$sources -c -xc++ /dev/null -o $@.o
"""

# With no groups of sections left, nothing in it is merged with a program's own templates.
_JOIN = """
ld.lld-22 --relocatable --force-group-allocation --strip-debug --whole-archive $(SRCS) -o $@.o
"""

_AS_TEXT = """
od -An -v -tu1 $@.o | sed 's/[0-9]\\+/&,/g' >$@
rm $@.o
"""

def embedded_object(name, srcs, flags):
    """Writes NAME.inc: the bytes of one object file of `srcs`, built with no system headers."""
    native.genrule(
        name = name,
        srcs = srcs,
        outs = [name + ".inc"],
        cmd = _COMPILE.format(flags = flags, package = native.package_name()) + _AS_TEXT,
    )

def embedded_libraries(name, libraries):
    """The same for static libraries, as they were built for this machine's architecture."""
    native.genrule(name = name, srcs = libraries, outs = [name + ".inc"], cmd = _JOIN + _AS_TEXT)
