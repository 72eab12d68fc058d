# Puts the HTML report's style and scripts into a header, so that the library needs no file beside it.
function(scull_embed_page)
  set(folder ${PROJECT_SOURCE_DIR}/report/html)
  foreach(name style.css elements.js tables.js bars.js plots.js flame.js timeline.js page.js)
    string(MAKE_C_IDENTIFIER ${name} variable)
    file(READ ${folder}/${name} ${variable})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${folder}/${name})
  endforeach()
  configure_file(${folder}/assets.h.in ${PROJECT_BINARY_DIR}/generated/report/html/assets.h @ONLY)
endfunction()

scull_embed_page()
