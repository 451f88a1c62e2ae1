! Reads one metric, within a region: hwtap run -- read_fortran memory.MemAvailable
program read_one
  use hwtap
  implicit none
  type(hwtap_reader) :: reader
  type(hwtap_metric) :: metric
  type(hwtap_value) :: latest
  character(200) :: pattern

  call get_command_argument(1, pattern)
  call hwtap_region_begin('reading')
  if (hwtap_open(reader) /= HWTAP_OK) call give_up(hwtap_last_error())
  if (hwtap_find(reader, pattern, metric) /= HWTAP_OK) call give_up(hwtap_last_error())
  if (hwtap_read(reader, metric, latest) /= HWTAP_OK) call give_up('it has no live value')
  print '(f0.3)', latest%value
  call hwtap_close(reader)
  call hwtap_region_end()

contains

  subroutine give_up(why)
    character(*), intent(in) :: why

    print '(a)', why
    stop 1
  end subroutine

end program
