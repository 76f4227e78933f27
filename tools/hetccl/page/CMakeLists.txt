# page.html takes in each of these files at its @NAME@, and the program takes in the result.
foreach(file style.css flow.svg common.js network.js flow.js sweep.js main.js page.html)
  file(READ ${file} ${file})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
endforeach()
string(CONFIGURE "${page.html}" page @ONLY)
file(CONFIGURE OUTPUT page.html.inc CONTENT "R\"page(@page@)page\"\n" @ONLY)

add_library(hetccl_page STATIC page.cpp)
target_include_directories(hetccl_page PUBLIC .. PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(hetccl_page PUBLIC nlohmann_json::nlohmann_json)
