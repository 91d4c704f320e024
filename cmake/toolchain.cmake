# Compiler settings. With no build type the code is not optimised, which compiles three times as fast.
set(SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

# The provider mostly waits for servers, so -O3 would buy nothing for twice the compile time.
set(CMAKE_CXX_FLAGS_RELEASE "-O1 -DNDEBUG")

find_program(CCACHE ccache)
if(CCACHE AND NOT SANITIZE)
  # Relative paths let a second clone reuse the first one's objects.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1 ${CCACHE})
endif()

find_program(MOLD mold)
if(MOLD AND NOT APPLE)
  add_link_options(-fuse-ld=mold)
endif()

add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -Werror=unused-result -Werror=return-type)

if(SANITIZE)
  add_compile_options(-fsanitize=${SANITIZE} -fno-sanitize-recover=all -g1 -pthread)
  add_link_options(-fsanitize=${SANITIZE})
endif()
