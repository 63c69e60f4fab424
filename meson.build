project('glmfast', 'c', 'cython', version: files('glmfast/VERSION'), meson_version: '>=1.2',
        default_options: ['buildtype=release', 'c_std=c11'])

py = import('python').find_installation(pure: false)
cc = meson.get_compiler('c')

numpy_include = run_command(py, '-c', 'import numpy; print(numpy.get_include())',
                            check: true).stdout().strip()

kernel_args = [
  '-I' + numpy_include, '-DNPY_NO_DEPRECATED_API=NPY_2_0_API_VERSION',
  # For M_PI on Windows. Cython defines this too, but after Python.h has included math.h.
  '-D_USE_MATH_DEFINES',
]
is_gcc_or_clang = cc.get_id() in ['gcc', 'clang', 'clang-cl']
# clang-cl ignores an option in GCC's spelling unless it has this prefix.
gnu = cc.get_id() == 'clang-cl' ? '/clang:' : ''
if is_gcc_or_clang
  kernel_args += [
    # These let loops with selects and square roots vectorise, and change no value.
    gnu + '-fno-trapping-math', gnu + '-fno-math-errno',
    gnu + '-ffp-contract=fast',
    # A loop vectorises only if everything it calls is inlined.
    '-DCYTHON_INLINE=inline __attribute__((always_inline))',
  ]
endif
if cc.get_id() == 'gcc'
  kernel_args += [
    '--param=vect-max-version-for-alias-checks=40',
    # Scratch arrays are filled only as far as a block has rows.
    '-Wno-maybe-uninitialized',
  ]
endif

# A directive in src/kernel.pyx would override the one given here.
is_sanitized = 'address' in get_option('b_sanitize')
cython_args = ['-I', meson.project_source_root() / 'src',
               '-X', 'boundscheck=' + is_sanitized.to_string('True', 'False')]
if is_sanitized
  kernel_args += '-DSANITIZED'
endif

# src/cpu.pyx tells the levels apart with these compilers. MinGW's GCC misaligns AVX registers on
# the stack.
is_mingw = host_machine.system() == 'windows' and cc.get_id() == 'gcc'
levels = {'baseline': []}
if (host_machine.cpu_family() == 'x86_64' and is_gcc_or_clang and not is_mingw
    and cc.has_argument('-march=x86-64-v4'))
  levels += {
    'x86_64_v3': ['-march=x86-64-v3'],
    'x86_64_v4': ['-march=x86-64-v4', gnu + '-mprefer-vector-width=512'],
  }
endif

foreach level, level_args : levels
  if level in get_option('cpu_levels')
    py.extension_module(
      level, 'src/kernel.pyx',
      cython_args: cython_args + ['--module-name', 'glmfast.kernel.' + level],
      c_args: kernel_args + level_args,
      dependencies: cc.find_library('m', required: false),
      subdir: 'glmfast/kernel', install: true,
    )
  endif
endforeach

py.extension_module('cpu', 'src/cpu.pyx', cython_args: ['--module-name', 'glmfast.kernel.cpu'],
                    subdir: 'glmfast/kernel', install: true)

py.extension_module('cython_api', 'src/api/cython_api.pyx',
                    cython_args: ['--module-name', 'glmfast.cython_api',
                                  '-I', meson.project_source_root(),
                                  '-I', meson.project_source_root() / 'src'],
                    subdir: 'glmfast', install: true)

install_subdir('glmfast', install_dir: py.get_install_dir(), install_tag: 'python-runtime')
