# usage: cmake -DNM=nm -DOBJECTS=... -DOUT=FILE -P exports.cmake
# Writes the linker script that says which names the library exports.
execute_process(COMMAND ${NM} --portability --extern-only ${OBJECTS} OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)

# A client needs what it leaves undefined, and the inline variables and type information of which a process has one.
string(REGEX MATCHALL "\n(_Z[^ \n]*[0-9]scull[^ \n]* U|_Z(GV|T[IS])?Z?NK?[0-9]+scull[^ \n]* [Vu])" needed "${symbols}")
string(REGEX MATCHALL "\n_Z[^ \n]*[0-9]scull[^ \n]* [BDRT]" their_own "${symbols}")
foreach(names needed their_own)
  list(TRANSFORM ${names} REPLACE "\n(.*) ." "\\1")
endforeach()
list(REMOVE_DUPLICATES needed)
list(REMOVE_ITEM needed ${their_own})

set(third_party ${needed})
list(FILTER third_party INCLUDE REGEX scull_google)
list(TRANSFORM third_party REPLACE ".+" "EXTERN(\\0)")
list(JOIN third_party "\n" PULLED)
list(JOIN needed ";\n      " NEEDED)
configure_file(${CMAKE_CURRENT_LIST_DIR}/exports.ld.in ${OUT} @ONLY)
file(TOUCH ${OUT})
