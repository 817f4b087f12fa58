# Each translation unit pays seconds for Eigen's and the standard library's templates. So sources
# are compiled in groups, which are kept small so that an edit rebuilds little.
set(CMAKE_UNITY_BUILD ON CACHE BOOL "Compile source files in groups")
set(KINEMA_UNITY_BYTES 80000 CACHE STRING "The mean size of a unity group's sources, at most")

# Splits the target's sources into the fewest equal groups that keep to KINEMA_UNITY_BYTES.
function(kinema_group_sources target)
  get_target_property(sources ${target} SOURCES)
  set(total_bytes 0)
  foreach(source IN LISTS sources)
    file(SIZE ${source} bytes)
    math(EXPR total_bytes "${total_bytes} + ${bytes}")
  endforeach()
  list(LENGTH sources source_count)
  math(EXPR group_count "${total_bytes} / ${KINEMA_UNITY_BYTES} + 1")
  math(EXPR batch_size "(${source_count} + ${group_count} - 1) / ${group_count}")
  set_target_properties(${target} PROPERTIES UNITY_BUILD_BATCH_SIZE ${batch_size})
endfunction()
